"""Each descriptor as its definition reads, one picture at a time, in NumPy and scikit-image."""

from functools import cache
from itertools import pairwise

import numpy as np
from scipy.fft import fft2, fftfreq, ifft2
from skimage.color import rgb2lab


@cache
def _gabor_bank(orientations, size):
    fx, fy = np.meshgrid(fftfreq(size), fftfreq(size))
    bank = []
    for scale, count in enumerate(orientations):
        for turn in range(count):
            theta = np.arctan2(fy, fx) + np.pi * turn / count
            theta = np.where(theta > np.pi, theta - 2 * np.pi, theta)
            radial = np.hypot(fx, fy) / (0.3 / 1.85**scale) - 1
            bank.append(np.exp(-3.5 * radial**2 - 2 * np.pi * count**2 / 64 * theta**2))
    return np.stack(bank)


def gist(picture, orientations=(8, 8, 8)):
    grey = picture.mean(axis=2)
    grey = 255 * (grey - grey.min()) / (np.ptp(grey) or 1)
    light = np.pad(np.log1p(grey), 5, mode="symmetric")
    cycles = fftfreq(len(light), 1 / len(light))
    gain = 2 ** -((cycles[:, None] ** 2 + cycles**2) / 16)
    detail = light - ifft2(fft2(light) * gain).real
    detail /= 0.2 + np.sqrt(np.abs(ifft2(fft2(detail**2) * gain)))
    padded = np.pad(detail[5:-5, 5:-5], 32, mode="symmetric")
    energy = np.abs(ifft2(fft2(padded) * _gabor_bank(orientations, len(padded))))[:, 32:-32, 32:-32]
    return energy.reshape(-1, 4, 8, 4, 8).mean(axis=(2, 4)).swapaxes(1, 2).ravel()


def color_moments(picture):
    lab, moments = rgb2lab(picture), []
    for top, bottom in pairwise(np.arange(6) * lab.shape[0] // 5):
        for left, right in pairwise(np.arange(6) * lab.shape[1] // 5):
            cell = lab[top:bottom, left:right].reshape(-1, 3)
            third = np.cbrt(((cell - cell.mean(axis=0)) ** 3).mean(axis=0))
            moments.append(np.column_stack([cell.mean(axis=0), cell.std(axis=0), third]))
    return np.ravel(moments)


def color_histogram(picture):
    lab = rgb2lab(picture).reshape(-1, 3).clip([0, -64, -64], [100, 64, 64])
    return np.histogramdd(lab, 4, [(0, 100), (-64, 64), (-64, 64)])[0].ravel() / len(lab)
