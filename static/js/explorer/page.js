import { fetchCatalogue } from "headscope/core/catalogue.js";
import { mirrorInUrl } from "headscope/core/link.js";
import { mount } from "headscope/core/mount.js";
import { Store } from "headscope/core/store.js";
import { explorer } from "headscope/explorer/explorer.js";
import { ALWAYS_IN_LINK, DEFAULTS } from "headscope/explorer/state.js";

const catalogue = await fetchCatalogue();
const defaults = { ...DEFAULTS, model: catalogue.default };
const store = new Store(defaults);
const view = explorer();
const page = mount(/** @type {HTMLElement} */ (document.querySelector("main")), store, (page) =>
  view({ ...page, catalogue }),
);
mirrorInUrl(store, defaults, ALWAYS_IN_LINK, page.forgetDrafts);
