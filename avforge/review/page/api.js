/** Who is reviewing, and what. The server fills in what is missing. */
let seat = {};

async function request(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Error("the server does not answer");
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function api(path, options, query = seat) {
  return (await request(`api/${path}?${new URLSearchParams(query)}`, options)).json();
}

export async function queue(reviewer) {
  const found = await api("queue", {}, reviewer ? { ...seat, reviewer } : seat);
  seat = { reviewer: found.reviewer, sitting: found.queue.sitting };
  return found;
}

export const slide = (id) => api(`items/${encodeURIComponent(id)}`);

// One at a time, so that the last thing said is the last thing saved.
let saving = Promise.resolve();

export function save(id, verdict) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(verdict),
    keepalive: true,
  };
  const query = seat;
  saving = saving.catch(() => {}).then(() => api(`items/${encodeURIComponent(id)}`, options, query));
  return saving;
}

export async function peaks(path) {
  const bytes = new Uint8Array(await (await request(`peaks/${path}`)).arrayBuffer());
  return Float32Array.from(bytes, (level) => level / 255);
}
