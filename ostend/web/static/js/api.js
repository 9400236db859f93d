// The REST API. Its addresses are relative, so the pages work under any prefix.
const RETRY_WAITS_MS = [300, 1000, 3000];
const pinned = {};

/** From now on, another collection that is served at this address refuses this page's requests. */
export const pinCollection = (uid) => (pinned["Ostend-Collection"] = uid);

export class Refusal extends Error {
  /** `status` is 0 where no answer came, and 502 where it was a proxy's and not Ostend's. */
  constructor(status, message) {
    super(message);
    this.status = status;
    this.passing = status === 0 || status === 429 || status >= 500;
  }
}

/** Not `randomUUID`, which browsers withhold from plain HTTP beyond loopback. */
export const newToken = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function withQuery(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function request(url, options = {}) {
  const response = await fetch(url, { ...options, headers: { ...pinned, ...options.headers } }).catch((error) => {
    throw error.name === "AbortError" ? error : new Refusal(0, "The server does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401 && url !== "api/session") dispatchEvent(new Event("signedout"));
  const answer = await response.json().catch(() => ({}));
  if (answer.detail) throw new Refusal(response.status, answer.detail);
  throw new Refusal(502, `The server answered with error ${response.status}.`);
}

export async function get(path, parameters, signal) {
  return (await request(withQuery(`api/${path}`, parameters), { signal })).json();
}

export async function post(path, body, { token, ...options } = {}) {
  const headers = { "Content-Type": "application/json", ...(token && { "Idempotency-Key": token }) };
  const response = await request(`api/${path}`, { method: "POST", headers, body: JSON.stringify(body), ...options });
  return response.status === 204 ? null : response.json();
}

/** Tries again while the server is away. The token makes it count once. */
export async function write(path, body) {
  const token = newToken();
  for (const wait of RETRY_WAITS_MS) {
    try {
      return await post(path, body, { token });
    } catch (error) {
      if (!error.passing) throw error;
      await new Promise((resolve) => setTimeout(resolve, wait));
    }
  }
  return post(path, body, { token });
}
