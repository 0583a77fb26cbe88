// The one way in which a page changes anything: JSON, with the token that the server's guard asks for.

let token = "";

/** Resolves to the response. */
export async function post(address, body) {
  const send = () =>
    fetch(address, { method: "POST", body: JSON.stringify(body), headers: { "X-Overfly-Token": token } });
  const response = token && (await send());
  if (response && response.status !== 403) return response;
  const fresh = await fetch(new URL("token", import.meta.url)); // each start of the server has its own
  if (!fresh.ok) return fresh;
  token = await fresh.text();
  return send();
}
