"""Every name that an archive may hold, and the module that restores it.

Reading an archive imports only the modules that it names, so a search loads no scikit-learn. A
name that was ever released stays here, wherever its class moves and whatever it comes to be called.
"""

HOMES = {
    # Descriptors
    "ColorHistogram": "kinhash.descriptors.classic.color_histogram",
    "ColorMoments": "kinhash.descriptors.classic.color_moments",
    "Correlogram": "kinhash.descriptors.classic.correlogram",
    "DenseSiftWords": "kinhash.descriptors.classic.sift_dense",
    "Dinov2": "kinhash.descriptors.neural.dinov2",
    "EdgeHistogram": "kinhash.descriptors.classic.edge_histogram",
    "Gist": "kinhash.descriptors.classic.gist",
    "KeypointSiftWords": "kinhash.descriptors.classic.sift_keypoints",
    "OnnxModel": "kinhash.descriptors.neural.onnx_model",
    "Siglip": "kinhash.descriptors.neural.siglip",
    "WaveletTexture": "kinhash.descriptors.classic.wavelet_texture",
    # Hashers
    "BRE": "kinhash.hashers.baselines.bre",
    "CHMS": "kinhash.hashers.baselines.chms",
    "ITQ": "kinhash.hashers.baselines.itq",
    "KSH": "kinhash.hashers.baselines.ksh",
    "KinHash": "kinhash.hashers.kin.hasher",
    "LSH": "kinhash.hashers.baselines.lsh",
    "MFH": "kinhash.hashers.baselines.mfh",
    "MFKH": "kinhash.hashers.papers.mfkh",
    "OKH": "kinhash.hashers.papers.mfkh",
    "SDH": "kinhash.hashers.baselines.sdh",
    "SKHL": "kinhash.hashers.papers.skhl",
    "SKLSH": "kinhash.hashers.baselines.sklsh",
    "SSH": "kinhash.hashers.baselines.ssh",
    "SpectralHashing": "kinhash.hashers.baselines.spectral",
    # What fitted hashers are made of
    "Coder": "kinhash.hashers.kin.coder",
    "Familiarity": "kinhash.hashers.kin.former",
    "Head": "kinhash.hashers.kin.heads",
    "Joiner": "kinhash.hashers.core.scaling",
    "KernelInput": "kinhash.hashers.kin.kernel_input",
    "KernelMap": "kinhash.hashers.core.kernels",
    "Mix": "kinhash.hashers.kin.mix",
    "Part": "kinhash.hashers.kin.former",
    "Plain": "kinhash.hashers.core.scaling",
    "Prototypes": "kinhash.hashers.kin.prototypes",
    "Reading": "kinhash.hashers.core.scaling",
    "Smoother": "kinhash.hashers.kin.smoother",
    "Taught": "kinhash.hashers.kin.former",
    "TaughtEmbedding": "kinhash.hashers.kin.taught",
    "ViewScaler": "kinhash.hashers.core.scaling",
}
