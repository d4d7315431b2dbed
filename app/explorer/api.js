// Calls to the service. URLs are relative, so the page works behind any path prefix.

const PATIENCE = 15_000; // milliseconds to wait for a sign of life
const PATIENCE_FOR_A_PAGE = 120_000; // and for each page of a form, which takes turns with those of others
// What a browser counts as sent may still wait in buffers: this many bytes, which leave at this many a millisecond.
const [BUFFERED, SLOWEST_UPLOAD] = [1e6, 25];
const PROXY_CODES = { 408: "timeout", 413: "too_large", 429: "overloaded", 502: "unreachable", 503: "unreachable", 504: "timeout" };

const failure = ({ code, detail = "" }) => Object.assign(new Error(detail), { code });

// A reply that is not the service's, such as a refusal or a page for signing in.
function foreign(status) {
  const what = [401, 403, 407].includes(status) ? "refused the request" : "answered in its place";
  return { code: "gateway", detail: `a gateway in front of the service ${what}, with status ${status}. You may need to sign in again` };
}

// The service's own problem, or else what the status of a proxy's reply means.
async function problemOf({ status, response }) {
  const problem = await new Response(response).json().catch(() => null);
  if (typeof problem?.code === "string" && problem.detail) return problem;
  return status in PROXY_CODES ? { code: PROXY_CODES[status] } : foreign(status);
}

export class Api {
  key = "";

  url(route, parameters = {}) {
    const url = new URL(`v1/${route}`, document.baseURI);
    url.search = new URLSearchParams(parameters);
    return url;
  }

  // Resolves to the reply's body, read `as` "json" or "blob". An error has the service's `code`, or one of our own.
  // `onSent` gets the share of the body that has gone, which fetch() cannot tell.
  // With `onLine`, the reply is handed over a line at a time, for as long as lines keep coming.
  async call(route, { parameters, body, headers = {}, signal, as = "json", onSent, onLine } = {}) {
    if (signal?.aborted) throw failure({ code: "unreachable" });
    const request = Object.assign(new XMLHttpRequest(), { responseType: as === "blob" ? "blob" : "text" });
    request.open(body ? "POST" : "GET", this.url(route, parameters));
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    if (this.key) request.setRequestHeader("Authorization", `Bearer ${this.key}`);

    let [timer, handedOver] = [null, 0];
    let resolve, reject;
    const ended = new Promise((...ends) => ([resolve, reject] = ends));
    const stop = (error) => {
      reject(error);
      request.abort();
    };
    const wait = (sent = 0) => {
      clearTimeout(timer);
      const patience = (onLine ? PATIENCE_FOR_A_PAGE : PATIENCE) + Math.min(sent, BUFFERED) / SLOWEST_UPLOAD;
      timer = setTimeout(() => stop(failure({ code: "timeout" })), patience);
    };
    request.upload.onprogress = ({ loaded, total }) => {
      wait(loaded);
      onSent?.(loaded / total);
    };
    request.onprogress = () => {
      wait();
      if (!onLine || request.status !== 200) return;
      const lines = request.response.slice(handedOver).split("\n").slice(0, -1);
      for (const line of lines) {
        handedOver += line.length + 1;
        onLine(line);
      }
    };
    request.onload = resolve;
    request.onerror = () => stop(failure({ code: "unreachable" }));
    signal?.addEventListener("abort", request.onerror);
    wait();
    request.send(body);
    await ended.finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", request.onerror);
    });
    if (request.status !== 200) throw failure(await problemOf(request));
    if (request.getResponseHeader("Content-Type")?.startsWith("text/html")) throw failure(foreign(200));
    if (onLine || as === "blob") return request.response;
    return new Response(request.response).json().catch(() => Promise.reject(failure(foreign(200))));
  }
}

// Keeps one request under way at most, so that a slow link never falls behind, and a cancelled one shows nothing.
// A task takes an abort signal, and resolves to a function that shows its outcome.
export class OneAtATime {
  #running = null;
  #next = null;

  constructor(onBusy = () => {}) {
    this.onBusy = onBusy;
  }

  // Runs the task after the one under way, in place of any that waits.
  async queue(task) {
    this.#next = task;
    if (this.#running) return;
    const { signal } = (this.#running = new AbortController());
    this.#next = null;
    this.onBusy(true);
    const show = await task(signal);
    if (signal.aborted) return;
    const next = this.#next;
    this.#running = this.#next = null;
    if (next) this.queue(next);
    else this.onBusy(false);
    show();
  }

  // Runs the task unless another is under way.
  offer(task) {
    if (!this.#running) this.queue(task);
  }

  replace(task) {
    this.cancel();
    this.queue(task);
  }

  cancel() {
    this.#running?.abort();
    this.#running = this.#next = null;
    this.onBusy(false);
  }
}
