// One routing iteration: each class's support on the image, the strongest links, and their numbers.

import { $, html, refill, strongest, svg } from "./dom.js";

const CLASSES_SHOWN = 10;
const INPUTS_SHOWN = 12;

const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`;
const shorten = (text, length) => ([...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text);

export function showRouting(view, choose) {
  const { model, explanation, routing, iteration, chosen } = view;
  const leading = strongest(explanation.probabilities, CLASSES_SHOWN);
  if (!leading.includes(chosen)) leading[leading.length - 1] = chosen;
  leading.sort((a, b) => a - b);
  const size = model.input_size;
  // One scale for all classes and iterations, so that growing support looks it.
  const peak = explanation.iteration_contributions.flat(3).reduce((most, x) => Math.max(most, Math.abs(x)), 1e-9);

  Object.assign($("iteration"), { max: routing.couplings.length, value: iteration + 1 });
  $("iteration-text").textContent = `Iteration ${iteration + 1} of ${routing.couplings.length}`;
  $("support").setAttribute("viewBox", `0 0 ${size} ${size}`);
  $("support").replaceChildren(...support(view, chosen, peak, choose), ...outline(view));
  $("support-caption").textContent =
    `Support for ${model.labels[chosen]}: orange is for, blue against. Choose a cell to outline what it sees.`;
  refill($("maps"), leading.map((j) => html(
    "button",
    { "data-key": j, "aria-pressed": j === chosen, title: model.labels[j], click: () => choose({ chosen: j }) },
    svg("svg", { viewBox: `0 0 ${size} ${size}` }, ...support(view, j, peak)),
    html("span", { class: "name" }, model.labels[j]),
  )));
  showLinks(view, leading);
  showNumbers(view);
}

// The cell that an arrow key leads to, or null for other keys.
export function stepCell({ cell, routing }, key) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[key];
  if (!step) return null;
  return cell ? cell.map((at, axis) => Math.min(Math.max(at + step[axis], 0), routing.input_grid[axis] - 1)) : [0, 0];
}

// A square of the given side, centred on a cell's receptive field.
function square({ receptive_field: { size, stride, offset } }, [row, column], side = stride) {
  const start = offset + (size - side) / 2;
  return { x: start + stride * column, y: start + stride * row, width: side, height: side };
}

function support({ model, explanation, iteration, cell }, j, peak, choose) {
  const whole = { width: model.input_size, height: model.input_size };
  const cells = explanation.iteration_contributions[iteration][j].flatMap((values, row) =>
    values.map((value, column) => svg("rect", {
      ...square(model, [row, column]),
      class: value < 0 ? "against" : "for",
      "fill-opacity": (Math.abs(value) / peak) ** 0.7,
      ...(choose && { click: () => choose({ cell: `${cell}` === `${row},${column}` ? null : [row, column] }) }),
    })));
  return [svg("rect", whole), svg("image", { ...whole, href: explanation.input_image, opacity: 0.4, class: "pixels" }), ...cells];
}

function outline({ model, cell }) {
  if (!cell) return [];
  return [
    svg("rect", { ...square(model, cell, model.receptive_field.size), class: "field" }),
    svg("rect", { ...square(model, cell), class: "field cell" }),
  ];
}

// The inputs of the chosen cell, or of all cells, that send the most to the chosen class in the end.
function strongestInputs({ routing, chosen, cell }, count) {
  const [, columns, types] = routing.input_grid;
  const inCell = (i) => !cell || Math.floor(i / types) === cell[0] * columns + cell[1];
  const sent = routing.input_lengths.map((length, i) => (inCell(i) ? length * routing.couplings.at(-1)[i][chosen] : -1));
  return strongest(sent, count).filter(inCell);
}

function showLinks(view, classes) {
  const { model, routing, iteration, chosen, cell } = view;
  const [, columns, types] = routing.input_grid;
  const inputs = strongestInputs(view, INPUTS_SHOWN).sort((a, b) => a - b);
  const peak = Math.max(...routing.couplings.flatMap((c) => inputs.flatMap((i) => c[i])));
  const y = (index, list) => (300 * (index + 0.7)) / (list.length + 0.4);
  const right = model.labels.some((label) => label.length > 3) ? 200 : 260;

  const links = classes.toSorted((a, b) => (a === chosen) - (b === chosen)).flatMap((j) => inputs.map((i, k) => {
    const strength = routing.couplings[iteration][i][j] / peak;
    const [from, to] = [y(k, inputs), y(classes.indexOf(j), classes)];
    return svg("path", {
      d: `M72 ${from}C140 ${from} 140 ${to} ${right} ${to}`,
      class: j === chosen ? "chosen" : "",
      "stroke-width": 0.3 + 5 * strength,
      "stroke-opacity": 0.06 + 0.8 * strength,
    });
  }));
  const sources = inputs.flatMap((i, k) => {
    const place = Math.floor(i / types);
    return [
      svg("circle", { cx: 72, cy: y(k, inputs), r: 2 + 5 * routing.input_lengths[i] }),
      svg("text", { x: 6, y: y(k, inputs) }, `${Math.floor(place / columns)},${place % columns} #${i % types}`),
    ];
  });
  const targets = classes.flatMap((j, k) => [
    svg("circle", { cx: right, cy: y(k, classes), r: 2 + 8 * Math.hypot(...routing.iteration_poses[iteration][j]) }),
    svg("text", { x: right + 14, y: y(k, classes) }, shorten(model.labels[j], 13)),
  ]);
  $("links").replaceChildren(...links, ...sources, ...targets);
  const axis = routing.softmax_over === "parents"
    ? "Each input shares itself out among the classes."
    : "Each class attends over its inputs.";
  $("links-caption").textContent = `The strongest inputs${cell ? " of the chosen cell" : ""}, as row,column #type. ${axis}`;
}

function showNumbers(view) {
  const { model, explanation, routing, iteration, chosen, cell } = view;
  const pose = routing.iteration_poses[iteration][chosen];
  const [i] = strongestInputs(view, 1);
  const c = routing.couplings;
  const entry = (term, value, wide) => html("div", wide ? { class: "wide" } : {}, html("dt", {}, term), html("dd", {}, value));
  const share = cell && explanation.iteration_contributions[iteration][chosen][cell[0]][cell[1]];
  $("numbers").replaceChildren(
    entry(`Length of ${shorten(model.labels[chosen], 24)}`, Math.hypot(...pose).toFixed(3)),
    entry(cell ? `Share of cell ${cell}` : "Share of a cell", cell ? signed(share) : "none chosen"),
    entry("Strongest input", `${i}: ${routing.input_lengths[i].toFixed(2)} long`),
    entry("Its coupling", `${c[iteration][i][chosen].toPrecision(2)}, from ${c[0][i][chosen].toPrecision(2)}`),
    entry("Pose", pose.map(signed).join(" "), true),
  );
}
