// The page's state, and the events that change it.

import { showAnswer, showLengths, showNoAnswer } from "./answer.js";
import { Api, Newest, throttled } from "./api.js";
import { $, html, strongest } from "./dom.js";
import { copy, curl, download, python, save } from "./export.js";
import { Pad } from "./pad.js";
import { PoseEditor } from "./pose.js";
import { showRouting, stepCell } from "./routing.js";

const api = new Api();
const answers = new Newest();
const poseEditor = new PoseEditor(api, fail);
const pad = new Pad($("pad"), throttled(() => pad.drawn && ask(pad.file()), 120));
let models = [];
let file = null; // the newest image
let view = null; // the replies on show, and what is chosen in them

function fail(error) {
  $("error").textContent = error.message;
  $("error").hidden = false;
  if (error.code !== "unauthorized") return;
  $("error").textContent = "That key was not accepted.";
  $("error").hidden = !api.key;
  $("key-form").hidden = false;
  $("key").focus();
}

function empty(text) {
  view = null;
  document.body.classList.add("empty");
  showNoAnswer(text);
}

function ask(image) {
  file = image;
  const model = models[$("model").selectedIndex];
  if (!model) return;
  const normalises = model.preprocess === "digit";
  $("samples").hidden = $("as-sent").parentElement.hidden = !normalises;
  if (!image) return;
  const parameters = { model: model.name, preprocess: normalises && $("as-sent").checked ? "resize" : "auto" };
  const body = image.slice(); // without the type that the browser guessed from its name
  const replies = Promise.all(["explain", "routing"].map((route) => api.json(route, { parameters, body })));
  answers.run(
    replies,
    ([explanation, routing]) => show({ model, parameters, file: image, explanation, routing }),
    (error) => {
      empty(`No answer for ${image.name}.`);
      fail(error);
    },
  );
}

function show(replies) {
  const { explanation, routing } = replies;
  view = { ...replies, iteration: routing.couplings.length - 1, chosen: strongest(explanation.probabilities, 1)[0], cell: null };
  $("error").hidden = true;
  document.body.classList.remove("empty");
  showAnswer(view);
  poseEditor.show(explanation);
  $("snippet").textContent = curl(api, view);
  $("copied").textContent = "";
  choose({});
}

function choose(change) {
  Object.assign(view, change);
  showLengths(view, choose);
  showRouting(view, choose);
}

function open(image) {
  if (!image) return;
  pad.clear();
  ask(image);
}

async function openSample(digit) {
  const reply = await fetch(`explorer/samples/${digit}.png`);
  return new File([await reply.blob()], `${digit}.png`, { type: "image/png" });
}

async function start() {
  ({ models } = await api.json("models"));
  $("key-form").hidden = $("error").hidden = true;
  $("model").replaceChildren(...models.map(({ name, architecture }) =>
    html("option", { value: name }, `${name} (softmax over ${architecture.softmax_over})`)));
  const sample = models[0].preprocess === "digit" ? await openSample(4) : null;
  ask(file ?? sample);
}

$("samples").append(...Array.from("0123456789", (digit) => html(
  "button",
  { click: () => openSample(digit).then(open, fail) },
  html("img", { src: `explorer/samples/${digit}.png`, alt: `Sample ${digit}` }),
)));
$("pick").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", ({ target }) => {
  open(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
$("clear").addEventListener("click", () => {
  pad.clear();
  answers.dropPending();
  file = null;
  $("error").hidden = true;
  empty("Draw something, or choose a file.");
});
document.addEventListener("paste", (event) => open(event.clipboardData.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") open(event.dataTransfer.files[0]);
  });
}
for (const id of ["model", "as-sent"]) $(id).addEventListener("change", () => ask(file));
$("iteration").addEventListener("input", ({ target }) => choose({ iteration: target.valueAsNumber - 1 }));
$("support").addEventListener("keydown", (event) => {
  const cell = stepCell(view, event.key);
  if (!cell && event.key !== "Escape") return;
  event.preventDefault();
  choose({ cell });
});
$("copy-curl").addEventListener("click", () => copy(curl(api, view)));
$("copy-python").addEventListener("click", () => copy(python(api, view)));
$("save").addEventListener("click", () => save(view.file, view.file.name));
$("download").addEventListener("click", () => download(api, view).catch(fail));
$("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  api.key = $("key").value.trim();
  start().catch(fail);
});

empty("Draw something, or choose a file.");
start().catch(fail);
