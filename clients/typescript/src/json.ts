import { NotJson } from "./errors.js";

const DEEPEST = 100;
const ORDINARY = { enumerable: true, writable: true, configurable: true };
const LONE_SURROGATE = /\p{Surrogate}/u;

/**
 * A deep copy of a value that JSON holds exactly. A member that is `undefined` counts as absent.
 * Errors name the place and the type, never the value.
 */
export function exactCopy<T>(value: T, name: string): T {
  return copy(value, [name]) as T;
}

/** `place` is the whole value's name, and then the keys and indexes that lead to this part of it. */
function copy(value: unknown, place: (string | number)[]): unknown {
  if (place.length > DEEPEST + 1) throw misfit(place, "is nested too deeply, or holds itself");
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "string") {
    if (LONE_SURROGATE.test(value)) throw misfit(place, "holds a lone surrogate");
    return value;
  }
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw misfit(place, "is not a finite number");
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      throw misfit(place, "is beyond ±(2^53 - 1); pass it as a string");
    }
    // JSON writes -0 as 0.
    return value + 0;
  }
  if (Array.isArray(value)) {
    const items = [];
    for (let at = 0; at < value.length; at++) items.push(copyAt(at, value[at], place));
    return items;
  }
  if (!isPlainObject(value)) {
    const kind = typeof value === "object" ? value.constructor?.name : typeof value;
    const advice = "use strings, numbers, arrays and plain objects";
    throw misfit(place, `is of type ${kind}, which JSON would change; ${advice}`);
  }
  const members: Record<string, unknown> = {};
  for (const key of Object.keys(value)) {
    const member = value[key];
    if (member === undefined) continue;
    copy(key, place);
    const copied = copyAt(key, member, place);
    // Assigning `__proto__` would set the prototype, and assigning `toString` fails where that is frozen.
    if (key in members) Object.defineProperty(members, key, { ...ORDINARY, value: copied });
    else members[key] = copied;
  }
  return members;
}

function copyAt(step: string | number, part: unknown, place: (string | number)[]): unknown {
  place.push(step);
  const copied = copy(part, place);
  place.pop();
  return copied;
}

function misfit([name, ...steps]: (string | number)[], why: string): NotJson {
  const path = steps.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`));
  return new NotJson(`\`${name}${path.join("")}\` ${why}`);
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
