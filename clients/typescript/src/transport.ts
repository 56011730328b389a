import { refusal, Unreachable } from "./errors.js";
import { exactCopy, isPlainObject } from "./json.js";

const PAUSES = [100, 400, 1000];
const LOOPBACK = /^(localhost|\[::1\]|127(\.\d+){3})$/;
const UNENCRYPTED = "SAYSO_DANGEROUSLY_UNENCRYPTED";

export interface Connection {
  /** By default SAYSO_URL, or else `http://127.0.0.1:7296`. */
  url?: string | undefined;
  /** By default SAYSO_TOKEN. */
  token?: string | undefined;
  /** The seconds that one try may take. 10 by default. */
  timeout?: number | undefined;
}

interface Call {
  body?: object;
  query?: Record<string, string | number | undefined>;
  /** Whether a second try is harmless if the first got through. True by default. */
  repeatable?: boolean;
  /** The seconds for which the server may hold the request. */
  wait?: number;
  signal?: AbortSignal | undefined;
}

export function segment(id: string): string {
  // A URL drops these, and `agents/./kill` would become the kill of every agent.
  if (typeof id !== "string" || /^\.{0,2}$/.test(id)) throw new TypeError(`"${id}" cannot be used as an id`);
  return encodeURIComponent(id);
}

function variable(name: string): string | undefined {
  return (globalThis as { process?: { env?: Record<string, string> } }).process?.env?.[name] || undefined;
}

export class Transport {
  readonly #url: string;
  readonly #token: string;
  readonly #timeout: number;

  constructor(connection: Connection) {
    // A token that is named but missing must not fall back to the environment's, which may be another's.
    const token = ("token" in connection ? connection.token : variable("SAYSO_TOKEN"))?.trim();
    const url = connection.url ?? variable("SAYSO_URL") ?? "http://127.0.0.1:7296";
    if (!/^https?:\/\/[^@?#\s]+$/.test(url)) {
      throw new TypeError("the server's URL must be like `http://127.0.0.1:7296`");
    }
    const { protocol, hostname } = new URL(url);
    if (protocol === "http:" && !LOOPBACK.test(hostname) && variable(UNENCRYPTED) !== "1") {
      throw new TypeError(
        `plain HTTP to another host would send the token in the clear; use https, or set ${UNENCRYPTED}=1 if the network encrypts it`,
      );
    }
    if (!token || !/^[!-~]+$/.test(token)) {
      throw new TypeError("pass a `token` or set SAYSO_TOKEN; `sayso token create` makes one");
    }
    this.#url = url.replace(/\/$/, "");
    this.#token = token;
    this.#timeout = connection.timeout ?? 10;
  }

  async call<T>(method: "GET" | "POST" | "DELETE", path: string, call: Call = {}): Promise<T> {
    const url = new URL(`${this.#url}/api/v1/${path}`);
    for (const [name, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const request: RequestInit = {
      method,
      headers: { Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json" },
      body: call.body ? JSON.stringify(exactCopy(call.body, "body")) : null,
      redirect: "manual",
      cache: "no-store",
    };
    for (const pause of call.repeatable === false ? [] : PAUSES) {
      try {
        return (await this.#once(url, request, call)) as T;
      } catch (error) {
        if (!(error instanceof Unreachable)) throw error;
        await new Promise((resolve) => setTimeout(resolve, pause));
      }
    }
    return (await this.#once(url, request, call)) as T;
  }

  async #once(url: URL, request: RequestInit, { wait = 0, signal }: Call): Promise<unknown> {
    // Not `AbortSignal.timeout`: inside `AbortSignal.any`, Node may collect that before it fires.
    const timeout = new AbortController();
    const timer = setTimeout(
      () => timeout.abort(new DOMException("it took too long", "TimeoutError")),
      Math.min(Math.ceil((this.#timeout + wait) * 1000), 2 ** 31 - 1),
    );
    let response: Response | undefined;
    let body: unknown;
    try {
      response = await fetch(url, {
        ...request,
        signal: signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal,
      });
      body = await response.json();
    } catch (cause) {
      signal?.throwIfAborted();
      throw this.#unreachable(response ? `HTTP ${response.status}, and not sayso's JSON` : `${cause}`, cause);
    } finally {
      clearTimeout(timer);
    }
    const { ok, status } = response;
    if (!isPlainObject(body)) throw this.#unreachable(`HTTP ${status}, and not sayso's JSON`);
    if (ok) return body;
    if (status >= 400 && status < 500 && typeof body.error === "string" && typeof body.message === "string") {
      throw refusal(status, body.error, body.message, body);
    }
    throw this.#unreachable(`HTTP ${status}: ${body.message}`);
  }

  #unreachable(why: string, cause?: unknown): Unreachable {
    return new Unreachable("unavailable", `no answer from sayso at ${this.#url}: ${why}`, { cause });
  }
}
