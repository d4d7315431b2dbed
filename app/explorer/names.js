// Short names for a model's classes, which still tell them apart.

const ROOM = 24; // letters

const pieces = (label) => label.split(/(?<=[\s_/-])/);
const shared = ([first, ...others]) => first.findIndex((piece, k) => others.some((other) => other[k] !== piece));
const room = (name) => (/[\u2e80-\u{10ffff}]/u.test(name) ? ROOM / 2 : ROOM); // these scripts are twice as wide

function withoutMiddle(name) {
  const [letters, half] = [[...name], room(name) / 2];
  return letters.length <= 2 * half ? name : `${letters.slice(0, half).join("")}…${letters.slice(1 - half).join("")}`;
}

// First go the words with which all labels begin and end, and then the middle. Names that are then alike get numbers.
export function shortNames(labels) {
  if (labels.every((label) => withoutMiddle(label) === label)) return labels;
  const all = labels.map(pieces);
  const [start, end] = [all, all.map((each) => each.toReversed())].map((lists) => Math.max(0, shared(lists)));
  const names = all.map((each) =>
    withoutMiddle(`${start ? "…" : ""}${each.slice(start, each.length - end).join("").trim()}${end ? "…" : ""}`));
  return names.map((name, j) => (names.indexOf(name) === names.lastIndexOf(name) ? name : `${name} #${j}`));
}
