// A finder's answer, for the chosen threshold, thing and iteration.

import { photo, showLengths, showUpload, showZoom } from "./answer.js";
import { inputName } from "./classification.js";
import { $, html, strongest, svg } from "./dom.js";
import { showLinks } from "./links.js";
import { shortNames } from "./names.js";

const DOUBTS = { faint: "its capsule is short", several_classes: "it could be of another class", unclear_direction: "its direction is unclear" };
const LABEL_ROOM = 3000; // square pixels of the screen for each label. More labels would hide the picture
const ROWS = 50; // of the list, at a time
const PARTS_SHOWN = 12;
const CLOSE_UP = 4; // a thing's sizes, each way from its middle, unless that is most of the picture

const number = (count) => count.toLocaleString("en");
const shortName = ({ labels }, label) => shortNames(labels)[labels.indexOf(label)];
const outline = ({ box: [left, top, right, bottom] }) => `M${left} ${top}H${right}V${bottom}H${left}Z`;

function arrow({ x, y, attributes: { angle, length } }) {
  if (angle === undefined) return "";
  const step = (turn, share) => {
    const radians = ((angle + turn) * Math.PI) / 180;
    return `${share * length * Math.sin(radians)} ${-share * length * Math.cos(radians)}`;
  };
  return `M${x} ${y}l${step(0, 0.5)}l${step(150, 0.18)}m${step(150, -0.18)}l${step(210, 0.18)}`;
}

function closeUp({ x, y, box: [left, top, right, bottom] }, { width, height }) {
  const size = Math.max(right - left, bottom - top, 1);
  const reach = Math.min(CLOSE_UP * size, Math.max(0.7 * size, Math.min(width, height) / 4));
  return [x - reach, y - reach, x + reach, y + reach];
}

// The thing whose box is nearest to a point, and of those that hold it, the one whose middle is.
function nearest(things, point) {
  const nearness = things.map(({ x, y, box: [left, top, right, bottom] }) =>
    -1000 * Math.hypot(Math.max(left - point.x, 0, point.x - right), Math.max(top - point.y, 0, point.y - bottom)) -
    Math.hypot(x - point.x, y - point.y));
  return strongest(nearness, 1)[0];
}

function inWords({ label, probability, x, y, attributes: { angle }, margins, reason }) {
  const direction = angle === undefined ? "" : `, pointing ${angle.toFixed(0)}° ± ${margins.angle.toFixed(0)}°`;
  const doubt = reason ? ` Uncertain: ${DOUBTS[reason]}.` : "";
  return `${label} at ${x.toFixed(0)}, ${y.toFixed(0)}${direction}, with a capsule of length ${probability.toFixed(2)}.${doubt}`;
}

// However many the things are, they take four paths.
function showThings({ model, things, preview, chosen, zoomed }, choose) {
  const picture = $("upload");
  const part = zoomed && things.length ? closeUp(things[chosen], preview) : null;
  const paths = (list, shape, name) => svg("path", { class: name, d: list.map(shape).join("") });
  picture.style.setProperty("--aspect", preview.width / preview.height);
  showUpload(preview, [], {
    part,
    marks: [
      paths(things.filter(({ reason }) => !reason), outline, "things"),
      paths(things.filter(({ reason }) => reason), outline, "things doubtful"),
      paths(things, arrow, "arrows"),
      paths(things.slice(chosen, chosen + 1), outline, "things chosen"),
    ],
    onClick: (point) => things.length && choose({ chosen: nearest(things, point) }),
  });
  const [{ width, height }, pixel] = [picture.getBoundingClientRect(), 1 / picture.getScreenCTM().a];
  const isNear = ({ x, y }) => 2 * Math.abs(x - things[chosen].x) < width * pixel && 2 * Math.abs(y - things[chosen].y) < height * pixel;
  const inView = part ? things.filter(isNear) : things;
  const isCrowded = inView.length * LABEL_ROOM > width * height;
  picture.classList.toggle("crowded", isCrowded);
  const labels = (isCrowded ? [things[chosen]] : inView).map(({ label, reason, box: [x, y] }) => svg(
    "text",
    { x, y: Math.max(y - 3 * pixel, picture.viewBox.baseVal.y + 13 * pixel), class: reason ? "doubtful" : "" },
    shortName(model, label) + (reason ? "?" : ""),
  ));
  picture.append(svg("g", { "font-size": 13 * pixel, "stroke-width": 3 * pixel }, ...labels));
  $("upload-key").textContent = `Choose a box. Dashed ones are in doubt.${isCrowded && !part ? " Zoom in to see the labels." : ""}`;
  showZoom(things.length, zoomed);
}

// The service sends each lift [T][I][parents] as a byte, on a logarithmic scale.
function liftsOf({ lifts, parents }, iteration, inputs) {
  const bytes = atob(lifts);
  return Array.from({ length: inputs }, (_, i) => parents.map((_, j) =>
    2 ** ((bytes.charCodeAt((iteration * inputs + i) * parents.length + j) - 128) / 16)));
}

// A thing's own class is the first of its parents.
function showParts({ model, things, preview, chosen, iteration }) {
  const [thing, [rows, columns, types]] = [things[chosen], model.input_grid];
  const [lifts, last] = [iteration, model.architecture.iterations - 1].map((t) => liftsOf(thing, t, rows * columns * types));
  const [left, top, right] = thing.window;
  const [cell, across] = [(right - left) / columns, Math.ceil(Math.sqrt(types))];
  const most = Math.max(2, ...last.map(([own]) => own));
  const cells = Array.from({ length: rows * columns }, (_, k) => ({ x: left + cell * (k % columns), y: top + cell * Math.floor(k / columns) }));
  const dots = lifts.map(([own], i) => {
    const [{ x, y }, type, side] = [cells[Math.floor(i / types)], i % types, cell / across];
    const [cx, cy] = [x + side * ((type % across) + 0.5), y + side * (Math.floor(type / across) + 0.5)];
    return svg("circle", { cx, cy, r: 0.33 * side * Math.sqrt(own / most), class: own > 1 ? "for" : own < 1 ? "against" : "even" });
  });
  const reach = 0.65 * Math.max(right - left, thing.box[2] - thing.box[0], thing.box[3] - thing.box[1]);
  $("parts").setAttribute("viewBox", `${thing.x - reach} ${thing.y - reach} ${2 * reach} ${2 * reach}`);
  $("parts").replaceChildren(
    photo($("parts"), preview),
    ...cells.map((corner) => svg("rect", { ...corner, width: cell, height: cell })),
    ...dots,
  );
  $("parts-caption").textContent = `The parts that vote for this ${thing.label}: ${types} in each of ${rows}×${columns} cells. ` +
    "A dot's area is its coupling. Orange ones send it more than the even share, and blue ones less.";
  showLinks({
    inputs: strongest(last.map(([own]) => own), PARTS_SHOWN).map((i) => ({ name: inputName(model.input_grid, i), lifts: lifts[i] })),
    parents: thing.parents.map((j, key) => ({ key, name: model.labels[j] ?? "background", short: shortNames(model.labels)[j] })),
    chosen: 0,
    softmaxOver: model.architecture.softmax_over,
    caption: `The parts that end most coupled to this ${thing.label}, as row,column #type.` +
      (model.labels.length > 2 ? " Of the other classes, only the one that takes most is shown." : ""),
  });
}

export const finding = {
  route: "find",
  everything: { maps: true, couplings: true },
  pad: { width: 800, height: 600, pen: 9 },
  purpose: () => "finds and counts",
  printed: () => "result.counts, [(thing.label, thing.status, thing.box, thing.attributes) for thing in result.objects]",
  options: ({ model, objects }) => [model, objects.length],

  // The service was asked at a low threshold, and sends the likeliest first.
  settle({ model, answer, parameters, threshold, chosen }) {
    const things = answer.objects.filter(({ probability }) => probability >= (threshold ?? model.calibration.present));
    return {
      things,
      chosen: things[chosen] ? chosen : things.length ? 0 : null,
      parameters: { ...parameters, ...(threshold !== null && { threshold }) },
    };
  },

  headline({ model: { labels }, things }) {
    const counts = new Map(labels.map((label) => [label, 0]));
    for (const { label } of things) counts.set(label, counts.get(label) + 1);
    const doubtful = things.filter(({ reason }) => reason).length;
    const each = [...counts].filter(([, count]) => count && labels.length > 1).map(([label, count]) =>
      html("span", { class: "count", title: label }, html("b", {}, shortName({ labels }, label)), ` ×${number(count)}`));
    return {
      label: labels.length > 1 ? `${number(things.length)} found` : `${number(things.length)} × ${labels[0]}`,
      status: doubtful ? "uncertain" : "ok",
      words: [...each, !things.length ? "No capsule reaches the threshold." : `${doubtful ? number(doubtful) : "None"} in doubt.`],
    };
  },

  maps: ({ answer, preview }) => ({ maps: answer.maps, picture: preview, caption: "Each class has a capsule in every cell of the picture." }),

  pose: ({ model, things, chosen }) => ({
    ...things[chosen],
    note: `Numbers 0 and 1 hold its place, and 2 and 3 its box's sides${model.angle ? ", 4 and 5 its direction, and 6 its length" : ""}. `,
  }),

  show(view, choose) {
    const { model, answer, things, chosen, threshold } = view;
    Object.assign($("threshold"), { min: answer.least, value: threshold ?? model.calibration.present });
    $("threshold-text").textContent = `Threshold ${(threshold ?? model.calibration.present).toFixed(2)}`;
    $("reset-threshold").disabled = threshold === null;
    showThings(view, choose);
    if (!things.length) return;

    $("thing").textContent = inWords(things[chosen]);
    // The list reaches one row into each neighbouring page, so that choosing that row turns the page.
    const page = ROWS * Math.floor(chosen / ROWS);
    const [first, end] = [Math.max(0, page - 1), Math.min(things.length, page + ROWS + 1)];
    $("lengths-note").textContent = end - first < things.length
      ? `of things ${first + 1} to ${end} of ${number(things.length)}. Choose the last for more` : "of each thing, the likeliest first";
    showLengths(things.slice(first, end).map(({ label, reason, probability }, k) =>
      ({ key: first + k, name: label + (reason ? "?" : ""), length: probability })), chosen, choose);
    showParts(view);
  },
};
