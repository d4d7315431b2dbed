// Where in the image a class finds support, cell by cell.

import { $, html, refill, svg } from "./dom.js";

const SMALL_INPUT = 64; // pixels a side; such an image is shown as squares
const TINT = 0.2; // the most that a cell's colour covers of a photo, where its outline shows the share instead

// A square of the given side, centred on a cell's receptive field.
function square({ receptive_field: { size, stride, offset } }, [row, column], side = stride) {
  const start = offset + (size - side) / 2;
  return { x: start + stride * column, y: start + stride * row, width: side, height: side };
}

// Each class has its own scale, or only the winner's support would show. All iterations share it.
const peak = ({ iteration_contributions }, j) =>
  Math.max(1e-4, ...iteration_contributions.flatMap((classes) => classes[j].flat()).map(Math.abs));

function map({ model, answer, iteration, cell }, j, choose) {
  const whole = { width: model.input_size, height: model.input_size };
  const [most, isDigit] = [peak(answer, j), model.preprocess === "digit"];
  const strength = (value) => Math.sqrt(Math.abs(value) / most);
  const cells = answer.iteration_contributions[iteration][j].flatMap((values, row) =>
    values.map((value, column) => svg("rect", {
      ...square(model, [row, column]),
      class: value < 0 ? "against" : "for",
      "fill-opacity": (isDigit ? 0.9 : TINT) * strength(value),
      "stroke-opacity": isDigit ? 0.25 : strength(value) ** 2,
      ...(choose && { click: () => choose({ cell: `${cell}` === `${row},${column}` ? null : [row, column] }) }),
    })));
  const image = svg("image", { ...whole, href: answer.input_image, class: model.input_size <= SMALL_INPUT ? "pixels" : "" });
  return [svg("rect", whole), svg("g", { class: isDigit ? "digit" : "photo" }, image, ...cells)];
}

function outline({ model, cell }) {
  if (!cell) return [];
  return [
    svg("rect", { ...square(model, cell, model.receptive_field.size), class: "field" }),
    svg("rect", { ...square(model, cell), class: "field cell" }),
  ];
}

export function showSupport(view, classes, choose) {
  const { model: { input_size: size, receptive_field: field, labels }, answer, chosen } = view;
  const viewBox = `0 0 ${size} ${size}`;
  $("support").setAttribute("viewBox", viewBox);
  $("support").replaceChildren(...map(view, chosen, choose), ...outline(view));
  $("support").onkeydown = (event) => {
    const cell = stepCell(view, event.key);
    if (!cell && event.key !== "Escape") return;
    event.preventDefault();
    choose({ cell });
  };
  const placing = field.size > size
    ? " Each cell is drawn where it lies, though it sees the whole picture."
    : ` A cell is drawn at the centre of the ${field.size}×${field.size} pixels that it sees.`;
  $("support-caption").textContent = `Each cell's share of the length of ${labels[chosen]}. The strongest orange is ` +
    `+${peak(answer, chosen).toFixed(4)}, and blue is against.${placing} Choose a cell to see its inputs.`;
  const longestWord = Math.max(...classes.flatMap(({ short }) => short.split(" ")).map(({ length }) => length));
  $("maps").style.setProperty("--word-width", `${longestWord + 1}ch`);
  refill($("maps"), classes.map(({ key, name, short, length, present }) => html(
    "button",
    { "data-key": key, class: present ? "present" : "", "aria-pressed": key === chosen, title: name, click: () => choose({ chosen: key }) },
    svg("svg", { viewBox }, ...map(view, key)),
    html("span", { class: "name" }, short),
    html("span", { class: "hint" }, length.toFixed(2)),
  )));
  const omitted = labels.length - classes.length;
  $("maps-caption").textContent = "Each class's support on its own scale, and its length." +
    (omitted ? ` ${omitted} shorter classes are left out here and in the diagram: choose one among the capsule lengths.` : "");
}

// The cell that an arrow key leads to, or null for other keys.
function stepCell({ cell, model }, key) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[key];
  if (!step) return null;
  return cell ? cell.map((at, axis) => Math.min(Math.max(at + step[axis], 0), model.input_grid[axis] - 1)) : [0, 0];
}
