// What this tab keeps over a reload. A browser may deny a page its storage, and then nothing is kept.

export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(name));
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    sessionStorage.setItem(name, JSON.stringify(value));
  } catch {} // the page works without
}
