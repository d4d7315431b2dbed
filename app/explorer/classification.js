// A classifier's answer, for the chosen class, iteration and cell.

import { inWords, showLengths, showUpload } from "./answer.js";
import { $, html, strongest } from "./dom.js";
import { showLinks } from "./links.js";
import { measureMarks, measuresInWords, measuresOf } from "./measures.js";
import { shortNames } from "./names.js";
import { showSupport } from "./support.js";

const CLASSES_SHOWN = 10;
const INPUTS_SHOWN = 12;
const MARGINS = "The true value lies within the margin nine times in ten.";

const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(4)}`;

// Row, column and type.
export function inputName([, columns, types], i) {
  const place = Math.floor(i / types);
  return `${Math.floor(place / columns)},${place % columns} #${i % types}`;
}

// The inputs of the chosen cell, or of all cells, with the largest shares of the chosen class, largest first.
function supporters({ model, answer: { inputs }, iteration, chosen, cell, lacksInputs }) {
  return lacksInputs ? [] : inputs.indices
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
  pad: { width: 320, height: 320, pen: 20 },
  options: ({ labels }) => labels,

  purpose(model) {
    const names = measuresOf(model).map(({ name }) => name);
    return names.length ? `measures ${names.join(", ")}` : `softmax over ${model.architecture.softmax_over}`;
  },

  printed: (model) => [
    ...(model.labels.length > 1 ? [model.several_labels ? "present" : "label"] : []),
    ...(measuresOf(model).length ? ["attributes", "margins"] : []),
    "status",
    "poses.shape",
    "couplings.shape",
  ].map((name) => `result.${name}`).join(", "),

  // An answer to a drawing describes only the strongest supporters of the longest classes.
  settle({ answer, allInputs, chosen = answer.label_index, cell = null }) {
    if (answer.status === "blank") return { chosen: null };
    const isDescribed = cell === null && strongest(answer.probabilities, CLASSES_SHOWN).includes(chosen);
    return { chosen, cell, lacksInputs: !allInputs && !isDescribed };
  },

  // The only class of a model that measures is no answer, and its length is no chance that the measure is right.
  headline({ model, answer }) {
    const [{ status, label, present }, measures] = [answer, measuresInWords(model, answer)];
    const classes = model.several_labels && present.length ? present.join(" + ") : label ?? "";
    if (!measures.length) return { status, label: classes, words: [inWords(answer)] };
    const hasClasses = model.labels.length > 1;
    const sure = hasClasses ? `The class is ${inWords(answer).toLowerCase()} ${MARGINS}` : MARGINS;
    const doubt = inWords(!hasClasses && answer.reason === "no_class" ? { reason: "nothing_to_measure" } : answer);
    return { status, label: [...(hasClasses ? [classes] : []), ...measures].join(", "), words: [status === "ok" ? sure : doubt] };
  },

  maps: ({ model: { input_size: side }, answer }) => ({
    maps: answer.status === "blank" ? [] : answer.maps,
    picture: { url: answer.input_image, width: side, height: side },
    caption: "A convolutional layer has a capsule of each type in every cell, drawn at the centre of what it sees.",
  }),

  pose: ({ answer, chosen }) =>
    ({ label: answer.labels[chosen], pose: answer.poses[chosen], drawing: chosen === answer.label_index && answer.reconstruction }),

  show(view, choose) {
    const { model, answer, preview, iteration, chosen, cell } = view;
    const short = shortNames(model.labels);
    const rows = answer.labels.map((name, key) =>
      ({ key, name, short: short[key], length: answer.iteration_lengths[iteration][key], present: answer.present.includes(name) }));
    const byLength = strongest(answer.probabilities, rows.length).map((j) => rows[j]);
    const marks = measureMarks(view);
    showUpload(preview, [{ bounds: answer.source_box }], { marks });
    $("upload-key").textContent = "The box is what the network read." +
      (marks.length ? " The arrow is the measure, with 0 straight up, and the wedge is its margin." : "");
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
      caption: view.lacksInputs ? "These inputs have not come from the service yet." : `The top supporters of ${rows[chosen].name}${cell ? ` in cell ${cell}` : ""}, strongest first, ` +
        "as row,column #type. A dot's size is its capsule's length.",
    });
  },
};
