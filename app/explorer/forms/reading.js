// Sends scans to the service a file at a time, and adds each page to the stack as it is read.

import { $ } from "../dom.js";
import { checkFile } from "../problems.js";
import { fieldsCsv } from "./csv.js";
import { fingerprint, newId } from "./ids.js";
import { pageName } from "./stack.js";
import { counted } from "./values.js";

const RETRIES = 5;
const RETRY_AFTER = 2000; // milliseconds
const FAULTS_OF_A_FILE = [undefined, "no_image", "damaged_image", "unsupported_format", "too_large"];
const NO_SCANS = /^(\.|(thumbs\.db|desktop\.ini)$)/i; // what systems leave in folders

export const listed = (names) => names.slice(0, 3).join("; ") + (names.length > 3 ? `; and ${names.length - 3} more` : "");

export class Reading {
  limits = { bytes: Infinity, heic: true }; // until the service has named its own
  #waiting = [];
  #running = null;

  constructor(api, stack, onChange) {
    Object.assign(this, { api, stack, onChange });
  }

  get isRunning() {
    return Boolean(this.#running) && !this.#running.signal.aborted;
  }

  stop() {
    this.#running?.abort();
  }

  // Each scan is `{ path, file }`. All are stored as unfinished first, so that the stack knows if it is cut short.
  async read(scans) {
    $("progress").textContent = `Opening ${counted(scans.length, "file")}…`;
    for (const scan of scans) {
      const part = scan.file.slice(0, this.limits.bytes); // a larger file will be refused
      scan.id = await part.arrayBuffer().then((bytes) => fingerprint(new Uint8Array(bytes)), newId);
    }
    this.#waiting.push(...scans);
    const isJoining = Boolean(this.#running);
    this.#running ??= new AbortController();
    this.stack.expectFiles(scans);
    if (!isJoining) await this.#readWaiting();
  }

  async #readWaiting() {
    const [known, failed] = [[], []];
    let outcome = "The reading has stopped.";
    try {
      for (; this.#waiting.length; this.#waiting.shift()) {
        const [scan] = this.#waiting;
        const say = (more) => ($("progress").textContent = `Reading ${scan.path}${more}… ${counted(this.#waiting.length - 1, "more file")} to go.`);
        say("");
        await this.#readScan(scan, (page) => {
          const old = this.stack.addPage(scan, page);
          const name = pageName({ path: scan.path, number: page.number, isAlone: page.pages === 1 });
          if (old && page.error && !old.error) failed.push(`${name}: ${page.error}`);
          else if (old) known.push(name === pageName(old) ? name : `${name} is ${pageName(old)}`);
          say(`: ${page.number} of ${counted(page.pages, "page")} done`);
        });
      }
      outcome = "The chosen files are read.";
    } catch (error) {
      if (!this.#running.signal.aborted) throw error;
    } finally {
      if (known.length) outcome += ` Already in the stack, and read again: ${listed(known)}.`;
      if (failed.length) outcome += ` Not read again, and left as before: ${listed(failed)}.`;
      [this.#waiting, this.#running, $("progress").textContent] = [[], null, outcome];
      this.onChange();
    }
  }

  // A file that cannot be read becomes a row, and any other problem ends the reading.
  async #readScan({ id, file }, onPage) {
    const { fields, reference } = this.stack;
    const body = new FormData();
    body.append("fields", fieldsCsv(this.stack));
    body.append("reference", new Blob([reference.file]));
    body.append("file", file);
    const add = ({ page, pages, detail, fields: read = {}, picture }) => {
      const readings = fields.filter(({ name }) => Object.hasOwn(read, name)).map(({ id: field, name, box, digits, decimals }) => {
        const { text, status, reason, confidence, corners } = read[name];
        return [field, { text, status, reason, confidence, corners, box, digits, decimals }];
      });
      onPage({ number: page, pages, error: detail, readings: Object.fromEntries(readings), picture });
    };
    // The reply is one JSON document, of which each page has a line.
    const onLine = (line) => /^,?\{"page"/.test(line) && add(JSON.parse(line.replace(/^,/, "")));
    for (let attempt = 1; ; attempt += 1) {
      try {
        await checkFile(file, { ...this.limits, bytes: this.limits.bytes - body.get("reference").size });
        return await this.api.call("explore/form", { parameters: { model: $("model").value }, body, signal: this.#running.signal, onLine });
      } catch (error) {
        const isPartlyRead = this.stack.unfinished.some((scan) => scan.id === id && scan.done);
        if (FAULTS_OF_A_FILE.includes(error.code) && !isPartlyRead) return add({ page: 1, pages: 1, detail: error.message || "the file is too large" });
        if (error.code !== "overloaded" || attempt === RETRIES) throw error;
        await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER * attempt));
      }
    }
  }
}

// The files of a drop, and those in its folders, in the order of their names.
export async function droppedScans({ items }) {
  const scans = [];
  const visit = async (entry) => {
    if (NO_SCANS.test(entry.name)) return;
    if (entry.isFile) return void scans.push({ path: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) });
    const reader = entry.createReader();
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) await Promise.all(some.map(visit));
  };
  await Promise.all([...items].filter(({ kind }) => kind === "file").map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? visit(entry) : scans.push({ path: file.name, file });
  }));
  return scans.sort((a, b) => a.path.localeCompare(b.path, undefined, { numeric: true }));
}
