// A classifier's answer, for the chosen class, iteration and cell.

import { showLengths, showUpload } from "./answer.js";
import { $, html, strongest } from "./dom.js";
import { showLinks } from "./links.js";
import { measureMarks, showMeasures } from "./measures.js";
import { shortNames } from "./names.js";
import { showSupport } from "./support.js";

const CLASSES_SHOWN = 10;
const INPUTS_SHOWN = 12;

const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(4)}`;

// Row, column and type.
export function inputName([, columns, types], i) {
  const place = Math.floor(i / types);
  return `${Math.floor(place / columns)},${place % columns} #${i % types}`;
}

// The inputs of the chosen cell, or of all cells, with the largest shares of the chosen class, largest first.
function supporters({ model, answer: { inputs }, iteration, chosen, cell }) {
  return inputs.indices
    .map((i, k) => ({
      name: inputName(model.input_grid, i),
      length: inputs.lengths[k],
      share: inputs.shares[k][chosen],
      lifts: inputs.lifts[iteration][k],
    }))
    .filter(({ name }) => !cell || name.startsWith(`${cell} `))
    .sort((a, b) => b.share - a.share)
    .slice(0, INPUTS_SHOWN);
}

function showNumbers({ answer, iteration, chosen, cell }, [top]) {
  const entry = (term, value) => html("div", {}, html("dt", {}, term), html("dd", {}, value));
  const share = cell && answer.iteration_contributions[iteration][chosen][cell[0]][cell[1]];
  $("numbers").replaceChildren(
    entry(`Length of ${answer.labels[chosen]}`, answer.iteration_lengths[iteration][chosen].toFixed(3)),
    entry(cell ? `Share of cell ${cell}` : "Share of a cell", cell ? signed(share) : "none chosen"),
    entry("Top supporter, and its final share", top ? `${top.name}: ${signed(top.share)}` : ""),
    entry("Its coupling", top ? `${top.lifts[chosen]}× the even share` : ""),
  );
}

export const classification = {
  route: "routing",
  everything: { input_poses: true },
  printed: "result.label, result.poses.shape, result.couplings.shape",
  first: ({ label_index }) => label_index,
  options: ({ labels }) => labels,
  pose: ({ answer, chosen }) => ({ label: answer.labels[chosen], pose: answer.poses[chosen] }),

  // An answer to a drawing describes only the strongest supporters of the longest classes.
  needsAllInputs: ({ answer, chosen, cell }) => cell !== null || !strongest(answer.probabilities, CLASSES_SHOWN).includes(chosen),

  show(view, choose) {
    const { model, answer, preview, iteration, chosen, cell } = view;
    const short = shortNames(answer.labels);
    const rows = answer.labels.map((name, key) =>
      ({ key, name, short: short[key], length: answer.iteration_lengths[iteration][key], present: answer.present.includes(name) }));
    const byLength = strongest(answer.probabilities, rows.length).map((j) => rows[j]);
    showUpload(preview, [{ bounds: answer.source_box }], { marks: measureMarks(view) });
    showMeasures(view);
    $("upload-key").textContent = "The box is what the network read.";
    $("seen").src = answer.input_image;
    if (answer.status === "blank") return;

    $("lengths-note").textContent = `after iteration ${iteration + 1}. Bold ones are present in the end`;
    showLengths(rows.length > CLASSES_SHOWN ? byLength : rows, chosen, choose);
    const shown = [...new Set([rows[chosen], ...byLength])].slice(0, CLASSES_SHOWN).sort((a, b) => a.key - b.key);
    const inputs = supporters(view);
    showSupport(view, shown, choose);
    showNumbers(view, inputs);
    showLinks({
      inputs,
      parents: shown,
      chosen,
      softmaxOver: model.architecture.softmax_over,
      caption: `The top supporters of ${rows[chosen].name}${cell ? ` in cell ${cell}` : ""}, strongest first, ` +
        "as row,column #type. A dot's size is its capsule's length.",
    });
  },
};
