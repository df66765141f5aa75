import { API } from "headscope/core/api.js";
import { fetchCatalogue } from "headscope/core/catalogue.js";
import { mirrorInUrl } from "headscope/core/link.js";
import { mount } from "headscope/core/mount.js";
import { Store } from "headscope/core/store.js";
import { longPrompts } from "headscope/long/long.js";
import { DEFAULTS } from "headscope/long/state.js";

/** @type {[Catalogue, LongExample[]]} */
const [catalogue, examples] = await Promise.all([
  fetchCatalogue(),
  fetch(`${API}/long/examples`).then((response) => response.json()),
]);
const { title, ...first } = examples[0];
const store = new Store(DEFAULTS);
const page = mount(
  /** @type {HTMLElement} */ (document.querySelector("main")),
  store,
  longPrompts(catalogue, examples),
);
const blank = !location.hash;
mirrorInUrl(store, DEFAULTS, ["model"], page);
if (blank) store.set(first, { replace: true });
