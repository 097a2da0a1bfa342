// Numbers and names, for people.

export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

export const nameOf = (path) => path.slice(path.lastIndexOf("/") + 1);

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(n || 1) / 3), 4);
  return `${(n / 1000 ** power).toFixed(power > 1 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function moment(seconds) {
  const whole = Math.floor(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export function factsOf({ width, height, size, time }) {
  const facts = [
    width && `${width} × ${height}`,
    bytes(size),
    time !== null && `at ${moment(time)}`,
  ];
  return facts.filter(Boolean).join(" · ");
}
