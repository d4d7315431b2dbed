// The page's state, the requests that it leads to, and the events that change it.

import { showNoAnswer, showVerdict } from "./answer.js";
import { Api, OneAtATime } from "./api.js";
import { classification } from "./classification.js";
import { $, html } from "./dom.js";
import { arrays, copy, curl, python, save, showSnippet } from "./export.js";
import { finding } from "./finding.js";
import { askForKey, useKey } from "./key.js";
import { showMaps } from "./maps.js";
import { recall, remember } from "./memory.js";
import { Pad } from "./pad.js";
import { bytes, loaded, pasted, sample, sampleUrl } from "./pictures.js";
import { PoseEditor } from "./pose.js";
import { checkFile, clearProblem, droppedFile, showProblem } from "./problems.js";
import { reading } from "./reading.js";

const KINDS = { models: classification, readers: reading, finders: finding }; // by their lists in /v1/models
const RETRY_AFTER = 2000; // milliseconds
const WAITING = "waiting for the service…";

// All that the page shows follows from this. Only `update` changes it.
const { kept, drawing, modelName } = recall("explorer") ?? {};
const state = {
  picture: null, // the input: a file or a sample, or else null for the pad's drawing
  edition: 0, // counts the changes of the input
  asSent: false,
  model: null,
  pending: null, // while an answer is on its way: how far it has come, in words
  failed: false, // whether the last request for an answer failed
  shown: null, // the answer, with the `subject` that it is about. It is out of date while another is pending
  choices: {}, // the class or thing, the cell and the zoom. They hold while the answers offer the same `among`
  iteration: null, // the last, unless one was chosen
  threshold: null, // the model's own, unless one was chosen
  python: false, // or the code is for curl
  ...kept,
};
let [models, limits] = [[], null];
let view = null; // the answer as it was last drawn, with the choices applied

const api = new Api();
const [answers, details, starts, downloads] = Array.from({ length: 4 }, () => new OneAtATime());
const poseEditor = new PoseEditor(api, fail);
const pad = new Pad($("pad"), drawing, {
  // A stroke must not cost the visitor a file, and a finger that crosses a chosen picture means to scroll.
  takes: ({ pointerType }) => !isCovered() || (pointerType === "mouse" && !state.picture.file),
  onChange() {
    if (state.picture) answers.cancel(); // an earlier stroke's answer is worth waiting for, but not another picture's
    update({ picture: null, edition: state.edition + 1 });
    ask();
  },
});

const isCovered = () => Boolean(state.picture && !state.picture.example);
const hasInput = () => Boolean(state.picture || pad.strokes.length);
const isOfDigits = ({ labels }) => labels.every((label) => /^\d$/.test(label));
const normalises = (model) => model?.preprocess === "digit";

function update(changes) {
  Object.assign(state, changes);
  showInput();
  if (!state.shown) showEmpty();
  else if (["shown", "choices", "iteration", "threshold", "python"].some((name) => name in changes)) showAnswer();
  document.body.classList.toggle("stale", state.pending !== null);
  $("waiting").textContent = `${state.shown ? "Out of date: " : ""}${state.pending ?? ""}`;
}

function showInput() {
  const { model, picture, asSent, shown, edition } = state;
  document.body.dataset.route = model?.kind.route ?? "";
  if (model && $("model").value !== model.name) $("model").value = model.name;
  $("as-sent").checked = asSent;
  $("samples").hidden = $("as-sent").parentElement.hidden = !normalises(model);
  $("as-sent-hint").hidden = !(normalises(model) && asSent);
  $("for-several").hidden = !(normalises(model) && isOfDigits(model));
  if (model) pad.configure(model.kind.pad, !$("as-sent-hint").hidden);

  const preview = shown?.subject.edition === edition ? shown.preview.url : "";
  const url = picture?.sample ? sampleUrl(picture.sample) : picture ? preview : "";
  if (url && url !== $("cover-image").getAttribute("src")) $("cover-image").src = url;
  $("cover").hidden = !picture;
  $("cover-image").hidden = !url;
  $("cover-name").textContent = url ? "" : picture?.name;
  $("pad").classList.toggle("covered", isCovered());
  $("pad-hint").textContent = isCovered() ? "Choose Clear to draw again."
    : `Draw ${picture ? "over this example" : "here"}, or drop or paste a file anywhere.`;
}

function showEmpty() {
  const { model, picture, failed } = state;
  const name = picture?.name ?? "the drawing";
  const invitation = model?.kind === finding && isOfDigits(model) ? "Draw several digits anywhere on the pad" : "Draw something";
  view = null;
  poseEditor.clear();
  document.body.classList.add("empty");
  showNoAnswer(!hasInput() ? `${invitation}, or choose a file.` : failed ? `No answer for ${name}.` : `Waiting for the answer to ${name}.`);
}

function showAnswer() {
  const { shown, choices, iteration, threshold } = state;
  const { model, model: { kind, architecture: { iterations } } } = shown.subject;
  const before = view;
  view = { ...shown.subject, ...shown, ...choices, kind, threshold, iteration: Math.min(iteration ?? Infinity, iterations - 1) };
  Object.assign(view, kind.settle(view));
  document.body.classList.remove("empty");
  document.body.classList.toggle("nothing-found", view.chosen === null);
  showVerdict(view, kind.headline(view));
  $("several").hidden = !(normalises(model) && isOfDigits(model) && view.answer.status === "uncertain");
  showSnippet((state.python ? python : curl)(api, view));
  showMaps(kind.maps(view), view.answer);
  kind.show(view, choose);
  if (view.chosen === null) return poseEditor.clear();

  Object.assign($("iteration"), { max: iterations, value: view.iteration + 1 });
  $("iteration-text").textContent = `Iteration ${view.iteration + 1} of ${iterations}`;
  if (view.subject !== before?.subject || view.chosen !== before.chosen) poseEditor.show({ model, ...kind.pose(view) });
}

function fail(error, from, retry) {
  if (error.code === "unauthorized") askForKey(api, from);
  else showProblem(error, from, retry);
}

async function explore({ picture, parameters }, allInputs, signal, onSent) {
  if (picture.file) await checkFile(picture.file, limits);
  const reply = await api.call("explore", { parameters: { ...parameters, all_inputs: allInputs }, body: bytes(picture), signal, onSent });
  return { ...reply, allInputs };
}

// Asks about the input as it is when its turn comes, since most strokes never get one.
function ask() {
  details.cancel();
  if (!hasInput()) return update({ shown: null, pending: null });
  update({ pending: state.pending ?? WAITING, failed: false });
  if (!state.model) return;
  answers.queue(async (signal) => {
    const { model, edition, asSent, picture } = state;
    const subject = { model, edition, parameters: { model: model.name, ...(normalises(model) && asSent && { preprocess: "resize" }) } };
    const onSent = (share) => update({ pending: share < 1 ? `${Math.floor(100 * share)}% uploaded…` : WAITING });
    const pending = () => (edition === state.edition ? null : WAITING);
    try {
      subject.picture = picture ? await loaded(api, picture, signal) : pad.picture();
      // A file may be large, so it gets all its inputs at once, and is never sent twice.
      const reply = await explore(subject, Boolean(picture?.file), signal, onSent);
      return () => {
        if (reply.answer.model_version !== model.model_version) return start(); // the service has loaded other weights
        const among = JSON.stringify([edition, model.input_grid, model.kind.options(reply.answer)]);
        clearProblem();
        update({ shown: { subject, ...reply }, pending: pending(), choices: state.choices.among === among ? state.choices : { among } });
        askForDetail();
      };
    } catch (error) {
      return () => {
        update({ shown: null, pending: pending(), failed: pending() === null });
        fail(error, "answer", ask);
      };
    }
  });
}

// Whether this succeeds or fails, the answer on show and what the visitor did with it stay.
function askForDetail() {
  if (!view?.lacksInputs || state.pending) return;
  const { subject } = view;
  details.offer((signal) => explore(subject, true, signal).then(
    (reply) => () => {
      clearProblem("detail");
      update({ shown: { subject, ...reply } });
    },
    (error) => () => fail(error, "detail", askForDetail),
  ));
}

function choose(wanted) {
  update({ choices: { ...state.choices, ...wanted } });
  askForDetail();
}

// For another input or model, nothing that is under way is wanted any more.
function change(changes) {
  answers.cancel();
  clearProblem();
  update({ ...changes, pending: null });
  ask();
}

function open(picture) {
  pad.clear();
  change({ picture, edition: state.edition + 1 });
}

const openFile = (file) => file && open({ name: file.name, file });

function useModel(model) {
  change({
    model,
    ...(state.model && model.name !== state.model.name && { threshold: null }),
    ...(model.kind !== state.model?.kind && { shown: null }), // it would be laid out as the other kind
    ...(state.picture?.example && !normalises(model) && { picture: null }),
  });
}

function download(shown) {
  downloads.replace(async (signal) => {
    try {
      if (shown.picture.file) await checkFile(shown.picture.file, limits);
      const archive = await arrays(api, shown, signal);
      return () => save(archive, `${shown.kind.route}.npz`);
    } catch (error) {
      return () => fail(error, "download", () => download(shown));
    }
  });
}

// Buttons for the served models that take several digits.
function offers() {
  const suited = { "Read them as one number": ({ kind }) => kind === reading, "Find each one": (one) => one.kind === finding && isOfDigits(one) };
  const buttons = Object.entries(suited).flatMap(([how, suits]) => models.filter(suits).slice(0, 1).map((model) =>
    html("button", { title: `With ${model.name}`, click: () => useModel(model) }, how)));
  return buttons.length ? ["Several digits? ", ...buttons] : ["This model reads one digit. Several need a reader or a finder."];
}

function begin([listed, allowed]) {
  models = Object.entries(KINDS).flatMap(([list, kind]) => listed[list].map((one) => ({ ...one, kind })));
  limits = allowed;
  $("key-form").hidden = true;
  $("model").replaceChildren(...models.map((one) => html("option", { value: one.name }, `${one.name} (${one.kind.purpose(one)})`)));
  for (const id of ["several", "for-several"]) $(id).replaceChildren(...offers());
  const model = models.find(({ name }) => name === (state.model?.name ?? modelName)) ?? models[0];
  if (!state.edition && normalises(model)) update({ picture: { ...sample(4), example: true } });
  useModel(model);
}

function start() {
  starts.replace((signal) => Promise.all(["models", "explore/limits"].map((route) => api.call(route, { signal }))).then(
    (replies) => () => begin(replies),
    (error) => () => {
      if (error.code !== "unauthorized") setTimeout(start, RETRY_AFTER);
      fail(error, "start");
    },
  ));
}

function copyAs(isPython) {
  update({ python: isPython });
  copy();
}

window.addEventListener("pagehide", () => {
  const { model, picture, shown, pending, failed, ...others } = state; // a visitor's own file cannot be kept
  remember("explorer", { kept: { ...others, picture: picture?.file ? null : picture }, drawing: pad.strokes, modelName: model?.name ?? modelName });
});
$("samples").append(...Array.from("0123456789", (digit) =>
  html("button", { click: () => open(sample(digit)) }, html("img", { src: sampleUrl(digit), alt: `Sample ${digit}` }))));
$("pick").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", ({ target }) => {
  openFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
$("clear").addEventListener("click", () => open(null));
document.addEventListener("paste", ({ clipboardData: { files: [file] } }) => file && open(pasted(file)));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    try {
      if (type === "drop") openFile(droppedFile(event.dataTransfer));
    } catch (error) {
      fail(error, "answer");
    }
  });
}
$("model").addEventListener("change", ({ target }) => useModel(models[target.selectedIndex]));
$("as-sent").addEventListener("change", ({ target }) => change({ asSent: target.checked }));
$("iteration").addEventListener("input", ({ target }) => update({ iteration: target.valueAsNumber - 1 }));
$("threshold").addEventListener("input", ({ target }) => update({ threshold: target.valueAsNumber }));
$("reset-threshold").addEventListener("click", () => update({ threshold: null }));
$("zoom").addEventListener("click", () => choose({ zoomed: !view.zoomed }));
$("copy-curl").addEventListener("click", () => copyAs(false));
$("copy-python").addEventListener("click", () => copyAs(true));
$("save").addEventListener("click", () => save(bytes(view.picture), view.picture.name));
$("download").addEventListener("click", () => download(view));

useKey(api, start);
ask();
start();
