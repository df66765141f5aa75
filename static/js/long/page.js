import { mirrorInUrl } from "headscope/core/link.js";
import { mount } from "headscope/core/mount.js";
import { fetchCatalogue, fetchRequired } from "headscope/core/startup.js";
import { Store } from "headscope/core/store.js";
import { longPrompts } from "headscope/long/long.js";
import { DEFAULTS, stateForExample } from "headscope/long/state.js";

/** @type {[Catalogue, LongExample[]]} */
const [catalogue, examples] = await Promise.all([fetchCatalogue(), fetchRequired("long/examples")]);
const store = new Store(DEFAULTS);
const page = mount(
  /** @type {HTMLElement} */ (document.querySelector("main")),
  store,
  longPrompts(catalogue, examples),
);
const blank = !location.hash;
mirrorInUrl(store, DEFAULTS, ["model"], page);
if (blank) store.set(stateForExample(examples[examples.length - 1]), { replace: true });
