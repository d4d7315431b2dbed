// A reader's answer, for the chosen character and iteration.

import { inWords, showLengths, showUpload, showZoom, union } from "./answer.js";
import { inputName } from "./classification.js";
import { $ } from "./dom.js";
import { showLinks } from "./links.js";

const NAMES = { "": "nothing", "?": "other mark", ".": "point", "-": "minus" };
const ZOOM_FROM = 2; // a picture this many times as wide or as high as the part around its number

// The bounds of the number with half its height around it, or null if that is most of the picture.
function closeUp(characters, { width, height }) {
  if (!characters.length) return null;
  const [left, top, right, bottom] = union(characters.map(({ box }) => box));
  const room = (bottom - top) / 2;
  const isLoose = width > ZOOM_FROM * (right - left + 2 * room) || height > ZOOM_FROM * (bottom - top + 2 * room);
  return isLoose ? [left - room, top - room, right + room, bottom + room] : null;
}

export const reading = {
  route: "read",
  everything: { couplings: true },
  pad: { width: 800, height: 240, pen: 9 },
  purpose: () => "whole numbers",
  printed: () => "result.text, result.status, [character.box for character in result.characters]",
  settle: ({ answer, chosen = 0, zoomed = true }) => ({ chosen: answer.characters.length ? chosen : null, zoomed }),
  headline: ({ answer }) => ({ label: answer.text, status: answer.status, words: [inWords(answer)] }),
  maps: () => null,
  options: ({ text }) => [...text],
  pose: ({ answer: { characters }, chosen }) => ({ label: characters[chosen].character, pose: characters[chosen].pose }),

  show({ model, answer: { characters }, picture, preview, iteration, chosen, zoomed }, choose) {
    const part = picture.file ? closeUp(characters, preview) : null;
    showZoom(part, zoomed);
    showUpload(preview, characters.map(({ box }, k) => ({
      bounds: box,
      class: k === chosen ? "character chosen" : "character",
      click: () => choose({ chosen: k }),
    })), { part: zoomed ? part : null });
    $("upload-key").textContent = characters.length ? "Each box is one character: choose one." : "";
    if (!characters.length) return;

    $("lengths-note").textContent = "of each character, from the left";
    showLengths(characters.map(({ character, probability }, key) => ({ key, name: character, length: probability })), chosen, choose);
    const { character, lifts } = characters[chosen];
    showLinks({
      inputs: lifts[iteration].map((toParents, i) => ({ name: inputName(model.input_grid, i), lifts: toParents })),
      parents: model.labels.map((label, key) => ({ key, name: NAMES[label] ?? label })),
      chosen: model.labels.indexOf(character),
      softmaxOver: model.architecture.softmax_over,
      caption: `The inputs around this ${NAMES[character] ?? character}, as row,column #type.`,
    });
  },
};
