// Requests to the server, which makes every decision, and the line on which the page reports them.

const message = document.getElementById("message");

export function say(text, failed = false) {
  message.textContent = text;
  message.hidden = !text;
  message.classList.toggle("error", failed);
}

export const plain = (text) => text.replaceAll("`", "");

/** With no body this is a GET. A refusal is thrown, in the server's words. */
export async function ask(path, body) {
  const json = { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const options = body && { method: "POST", ...(body instanceof FormData ? { body } : json) };
  const response = await fetch(new URL(path, location.origin), options).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const { detail, help } = await response.json().catch(() => ({ detail: response.statusText }));
  const text = plain([detail, help].filter(Boolean).join(": "));
  throw new Error(`${text.charAt(0).toUpperCase()}${text.slice(1)}.`);
}

export const reporting = (task) => async (...values) => {
  try {
    await task(...values);
  } catch (error) {
    say(error.message, true);
  }
};

/** Runs one call at a time. Calls made meanwhile become one more, so answers never arrive out of order. */
export function latest(task) {
  let running = Promise.resolve();
  let waiting = null;
  return () => {
    waiting ??= running = running.then(() => {
      waiting = null;
      return reporting(task)();
    });
    return waiting;
  };
}
