let reviewer = null;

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

async function api(path, options, name = reviewer) {
  const query = name ? `?${new URLSearchParams({ reviewer: name })}` : "";
  return (await request(`api/${path}${query}`, options)).json();
}

/** Without a name, that which the server was started with. */
export async function queue(name = reviewer) {
  const found = await api("queue", {}, name);
  reviewer = found.reviewer;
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
  const name = reviewer;
  saving = saving.catch(() => {}).then(() => api(`items/${encodeURIComponent(id)}`, options, name));
  return saving;
}

export async function peaks(path) {
  const bytes = new Uint8Array(await (await request(`peaks/${path}`)).arrayBuffer());
  return Float32Array.from(bytes, (level) => level / 255);
}
