// Short names for a model's classes, which still tell them apart.

const ROOM = 24; // letters
const WORD = /(\p{Lu}?\p{Ll}+|\p{Lu}+|\p{N}+|.)[\s\p{P}]*/gsu; // with the signs that follow it
const made = new WeakMap();

const room = (name) => (/[\u2e80-\u{10ffff}]/u.test(name) ? ROOM / 2 : ROOM); // these scripts are twice as wide

function withoutMiddle(name) {
  const [letters, half] = [[...name], room(name) / 2];
  return letters.length <= 2 * half ? name : `${letters.slice(0, half).join("")}…${letters.slice(1 - half).join("")}`;
}

// A long label loses the words that most labels have, for as long as no other label has all that is left. Then goes
// its middle, unless that would make two names alike.
function shorten(labels) {
  const sets = labels.map((label) => new Set(Array.from(label.matchAll(WORD), ([, word]) => word)));
  const counts = new Map();
  for (const word of sets.flatMap((set) => [...set])) counts.set(word, (counts.get(word) ?? 0) + 1);
  const names = labels.map((label, j) => {
    let [name, words] = [label, [...sets[j]]];
    while (withoutMiddle(name) !== name) {
      const most = Math.max(...words.map((word) => counts.get(word)));
      words = words.filter((word) => counts.get(word) < most);
      if (!words.length || sets.some((set, k) => k !== j && words.every((word) => set.has(word)))) break;
      name = label.replace(WORD, (all, word) => (words.includes(word) ? all : "…")).replace(/\s*…+/g, "…");
    }
    return name;
  });
  const cut = names.map(withoutMiddle);
  return cut.map((name, j) => (cut.indexOf(name) === cut.lastIndexOf(name) ? name : names[j]));
}

export function shortNames(labels) {
  if (!made.has(labels)) made.set(labels, shorten(labels));
  return made.get(labels);
}
