// Calls to the service. URLs are relative, so the page works behind any path prefix.

export class Api {
  key = "";

  url(route, parameters = {}) {
    const url = new URL(`v1/${route}`, document.baseURI);
    url.search = new URLSearchParams(parameters);
    return url;
  }

  async call(route, { parameters, body, headers = {} } = {}) {
    if (this.key) headers.Authorization = `Bearer ${this.key}`;
    let response;
    try {
      response = await fetch(this.url(route, parameters), { method: body ? "POST" : "GET", body, headers });
    } catch {
      throw new Error("The service cannot be reached.");
    }
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    const detail = problem.detail ?? `the service answered ${response.status}`;
    throw Object.assign(new Error(`${detail[0].toUpperCase()}${detail.slice(1)}.`), { code: problem.code });
  }

  async json(route, options) {
    return (await this.call(route, options)).json();
  }
}

// Shows the outcomes of overlapping requests, but never one older than what is already shown.
export class Newest {
  #asked = 0;
  #shown = 0;

  async run(request, show, fail) {
    const turn = ++this.#asked;
    const deliver = await request.then((value) => () => show(value), (error) => () => fail(error));
    if (turn > this.#shown) {
      this.#shown = turn;
      deliver();
    }
  }

  dropPending() {
    this.#shown = this.#asked;
  }
}

// Runs `action` at most once per interval, and always once more after the last call.
export function throttled(action, milliseconds) {
  let timer = null;
  return () => {
    timer ??= setTimeout(() => {
      timer = null;
      action();
    }, milliseconds);
  };
}
