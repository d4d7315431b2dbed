// Calls to the service. URLs are relative, so the page works behind any path prefix.

const PATIENCE = 15_000; // milliseconds to wait for an answer, once its upload should be done
const PATIENCE_FOR_A_PAGE = 120_000; // and for each page of a form, which takes turns with those of others
const SLOWEST_UPLOAD = 50; // bytes a millisecond

async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done;) {
    const whole = (rest + piece.value).split("\n");
    rest = whole.pop();
    yield* whole;
  }
}

export class Api {
  key = "";

  url(route, parameters = {}) {
    const url = new URL(`v1/${route}`, document.baseURI);
    url.search = new URLSearchParams(parameters);
    return url;
  }

  // Resolves to the reply's body, read `as` "json" or "blob". An error has the service's `code`, or one of our own.
  // With `onLine`, the reply is handed over a line at a time, for as long as lines keep coming.
  async call(route, { parameters, body, size = body?.size ?? 0, headers = {}, signal, as = "json", onLine } = {}) {
    if (this.key) headers.Authorization = `Bearer ${this.key}`;
    const late = new AbortController();
    let timer;
    const wait = (time) => {
      clearTimeout(timer);
      timer = setTimeout(() => late.abort(), time);
    };
    wait((onLine ? PATIENCE_FOR_A_PAGE : PATIENCE) + size / SLOWEST_UPLOAD);
    let problem;
    try {
      const response = await fetch(this.url(route, parameters), {
        method: body ? "POST" : "GET",
        body,
        headers,
        signal: AbortSignal.any([late.signal, signal].filter(Boolean)),
      });
      if (response.ok && onLine) {
        for await (const line of lines(response)) {
          wait(PATIENCE_FOR_A_PAGE);
          onLine(line);
        }
        return;
      }
      if (response.ok) return await response[as]();
      const fromProxy = { code: response.status === 413 ? "too_large" : "unreachable" };
      problem = await response.json().catch(() => fromProxy);
    } catch {
      problem = { code: late.signal.aborted ? "timeout" : "unreachable" };
    } finally {
      clearTimeout(timer);
    }
    throw Object.assign(new Error(problem.detail ?? ""), { code: problem.code });
  }
}

// Keeps one request under way at most, so that a slow link never falls behind.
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
    this.onBusy(true);
    while (this.#next) {
      const current = this.#next;
      this.#next = null;
      const show = await current(signal);
      if (signal.aborted) return;
      show();
    }
    this.cancel();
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
