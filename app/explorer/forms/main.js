// The page's state, and the events that change it.

import { Api } from "../api.js";
import { $, html } from "../dom.js";
import { save } from "../export.js";
import { askForKey, useKey } from "../key.js";
import { checkFile, clearProblem, showProblem } from "../problems.js";
import { Checking } from "./checking.js";
import { fieldsCsv, tableCsv, tableHeadings } from "./csv.js";
import { droppedScans, readScan } from "./reading.js";
import { Stack } from "./stack.js";
import { Store } from "./store.js";
import { counted, Table } from "./table.js";
import { Tracing } from "./tracing.js";

const RETRY_AFTER = 2000; // milliseconds

const api = new Api();
const store = new Store(() => fail(new Error("this browser cannot keep your work, so download the spreadsheet before you reload")));
const stack = new Stack(store);
const tracing = new Tracing(() => {
  store.put("fields", tracing.fields);
  showForm();
});
const table = new Table(stack, (page, field) => checking.open(page, field));
const checking = new Checking(stack, table, () => tracing.fields);
let reference = null; // `{ name, file, picture }`
let limits = { bytes: Infinity, heic: true }; // until the service has named its own
let waiting = []; // the scans that are yet to be read
let reading = null; // aborts the reading that is under way

// The service's own words name the file's fault or the field's, which is what a visitor needs here.
function fail(error, from = "form") {
  if (error.code === "unauthorized") askForKey(api, from);
  else showProblem(error.message && error.code !== "overloaded" ? new Error(error.message) : error, from);
}

const attempt = (action) => (...values) => {
  clearProblem();
  return Promise.resolve().then(() => action(...values)).catch(fail);
};

function showForm() {
  const count = tracing.fields.length;
  document.body.classList.toggle("has-reference", Boolean(reference));
  $("pick-reference").classList.toggle("primary", !reference);
  $("traced").textContent = reference ? `${counted(count, "field")} on ${reference.name}` : "";
  $("save-fields").disabled = !count;
  $("pick-stack").disabled = !(reference && count);
  if (!reading) $("progress").textContent = reference && count ? "Or drop images, PDFs, TIFFs or folders anywhere." : "Trace the fields first.";
  table.show(tracing.fields);
  checking.refresh();
}

function checkNames() {
  const headings = tableHeadings(tracing.fields);
  const twice = headings.find((heading, index) => headings.indexOf(heading) !== index);
  if (tracing.fields.some(({ name }) => !name)) throw new Error("give each field a name");
  if (twice) throw new Error(`the table would have two columns named “${twice}”: rename that field`);
}

async function openReference(file) {
  await checkFile(file, limits);
  const picture = await api.call("explore/page", { body: file.slice() });
  // A copy, since the file itself cannot be read again once it is moved.
  reference = { name: file.name, file: new Blob([await file.arrayBuffer()]), picture };
  store.put("reference", reference);
  tracing.show(picture);
  showForm();
}

async function loadFields(file) {
  const { fields } = await api.call("explore/fields", { body: file.slice() });
  const lost = tracing.fields.filter(({ name }) => !fields.some((field) => field.name === name));
  if (lost.length && stack.pages.length && !confirm(`This takes ${counted(lost.length, "column")} out of the table. Go on?`)) return;
  tracing.load(fields);
}

async function read(scans) {
  if (!tracing.fields.length) throw new Error("trace the fields first");
  checkNames();
  waiting.push(...scans);
  if (reading) return;
  const { signal } = (reading = new AbortController());
  $("stop").hidden = $("trace-card").open = false;
  try {
    while (waiting.length) {
      const say = (more) => ($("progress").textContent = `Reading ${waiting[0].path}${more}… ${counted(waiting.length - 1, "more file")} to go.`);
      say("");
      await readScan(api, waiting[0], { reference, fields: tracing.fields, model: $("model").value, limits, signal }, (page, picture, pages) => {
        const added = stack.add(page, picture);
        table.update(added);
        checking.refresh(added);
        say(`: ${page.number} of ${counted(pages, "page")} done`);
      });
      waiting.shift();
    }
    $("progress").textContent = "All files are read.";
  } catch (error) {
    $("progress").textContent = `Stopped in ${waiting[0].path}, with ${counted(waiting.length, "file")} unfinished. Drop them again: corrections are kept.`;
    if (!signal.aborted) throw error;
  } finally {
    [waiting, reading, $("stop").hidden] = [[], null, true];
  }
}

// A CSV holds the boxes. The first page is the reference if there is none yet, or if it was dropped on the reference.
async function drop(dropped, isOnSheet) {
  const scans = (await dropped).filter(({ path }) => !/\.csv$/i.test(path));
  const boxes = (await dropped).find((scan) => !scans.includes(scan) && !scan.path.includes("/"));
  if (boxes) await loadFields(boxes.file);
  if (!scans.length) return;
  const isReference = !reference || (isOnSheet && scans.length === 1 && !tracing.fields.length);
  if (!isReference) return read(scans);
  if (scans.length > 1) throw new Error("open one page as the reference first, and then drop the stack");
  return openReference(scans[0].file);
}

async function start() {
  try {
    const [{ readers }, allowed] = await Promise.all([api.call("models"), api.call("explore/limits")]);
    limits = allowed;
    $("model").replaceChildren(...readers.map(({ name }) => html("option", {}, name)));
    $("key-form").hidden = true;
    clearProblem("start");
    if (!readers.length) fail(new Error("this service has no reader: start it with one, as in “capsnet serve numbers”"));
  } catch (error) {
    if (error.code !== "unauthorized") setTimeout(start, RETRY_AFTER);
    fail(error, "start");
  }
}

function onFiles(button, input, action) {
  $(button).addEventListener("click", () => $(input).click());
  $(input).addEventListener("change", ({ target }) => {
    if (target.files.length) attempt(action)(...target.files);
    target.value = ""; // so that the same file can be chosen again
  });
}

useKey(api, start);
await Promise.all([store.open(), start()]);
await stack.load();
reference = await store.get("reference");
tracing.show(reference?.picture, (await store.get("fields")) ?? []);
$("trace-card").open = !stack.pages.length;
showForm();

onFiles("pick-reference", "reference-file", openReference);
onFiles("pick-fields", "fields-file", loadFields);
onFiles("pick-stack", "stack-files", (...files) => read(files.map((file) => ({ path: file.name, file }))));
for (const [button, name, content] of [["save-fields", "fields.csv", () => fieldsCsv(tracing.fields)], ["download", "table.csv", () => tableCsv(stack, tracing.fields)]]) {
  $(button).addEventListener("click", attempt(() => {
    checkNames();
    save(content(), name);
  }));
}
$("stop").addEventListener("click", () => reading.abort());
$("clear").addEventListener("click", async () => {
  if (!confirm("Clear the table and your corrections? The reference and its boxes stay.")) return;
  reading?.abort();
  await stack.clear();
  showForm();
});
$("forget").addEventListener("click", async () => {
  if (!confirm("Forget the reference, its boxes, the table and your corrections?")) return;
  reading?.abort();
  await store.remove("");
  location.reload();
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") attempt(drop)(droppedScans(event.dataTransfer), $("trace-card").contains(event.target));
  });
}
window.addEventListener("beforeunload", (event) => reading && event.preventDefault());
document.body.classList.add("ready");
