import { NotJson } from "./errors.js";

const DEEPEST = 100;
const LONE_SURROGATE = /\p{Surrogate}/u;

/**
 * A deep copy of a value that JSON holds exactly. A member that is `undefined` counts as absent.
 * Errors name the place and the type, never the value.
 */
export function exactCopy<T>(value: T, path: string, depth = 0): T {
  const refuse = (why: string) => new NotJson(`\`${path}\` ${why}`);
  if (depth > DEEPEST) throw refuse("is nested too deeply, or holds itself");
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "string") {
    if (LONE_SURROGATE.test(value)) throw refuse("holds a lone surrogate");
    return value;
  }
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw refuse("is not a finite number");
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) throw refuse("is beyond ±(2^53 - 1); pass it as a string");
    // JSON writes -0 as 0.
    return (value + 0) as T;
  }
  if (Array.isArray(value)) {
    return Array.from(value, (item, at) => exactCopy(item, `${path}[${at}]`, depth + 1)) as T;
  }
  if (!isPlainObject(value)) {
    const kind = typeof value === "object" ? value.constructor?.name : typeof value;
    throw refuse(
      `is of type ${kind}, which JSON would change; use strings, numbers, arrays and plain objects`,
    );
  }
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return Object.fromEntries(
    members.map(([key, member]) => [exactCopy(key, path), exactCopy(member, `${path}.${key}`, depth + 1)]),
  ) as T;
}

/** Not compared with `Object.prototype`, since test runners and sandboxes have their own. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** RFC 8785 is JavaScript's own JSON, with members in its default order for strings. */
function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (!isPlainObject(value)) return JSON.stringify(value);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`)}}`;
}

/** SHA-256 over RFC 8785, in hex: what sayso calls an `inputDigest` or a `resultDigest`. */
export async function digest(value: unknown): Promise<string> {
  const bytes = new TextEncoder().encode(canonical(exactCopy(value, "value")));
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
