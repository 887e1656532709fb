// Figures, times and states, for a person to read.

export function number(value) {
  return value.toLocaleString("en-US");
}

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.floor(seconds))} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

export function milliseconds(ms) {
  return ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export function between(earlier, later) {
  return duration((Date.parse(later) - Date.parse(earlier)) / 1000);
}

/** "CatchingUp" becomes "catching up". */
export function spaced(state) {
  return state.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
}
