import { fetchCatalogue } from "headscope/core/catalogue.js";
import { mirrorInUrl } from "headscope/core/link.js";
import { mount } from "headscope/core/mount.js";
import { Store } from "headscope/core/store.js";
import { explorer, TABS } from "headscope/explorer/explorer.js";
import { DEFAULTS } from "headscope/explorer/state.js";
import { clipTab } from "headscope/media/clip.js";
import { mediaForm, STARTS } from "headscope/media/form.js";
import { pictureTab } from "headscope/media/picture.js";
import { postWithUploads } from "headscope/media/uploads.js";

const catalogue = await fetchCatalogue();
const defaults = { ...DEFAULTS, text: "", tab: "", ...STARTS.image };
const store = new Store(defaults);
const shared = TABS.filter(({ name }) => ["heatmap", "table", "arithmetic", "test"].includes(name));
const view = explorer({
  form: mediaForm,
  tabs: ({ run }) => [run.reads === "audio" ? clipTab : pictureTab, ...shared],
  reading: false,
});
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const page = mount(main, store, (page) => view({ ...page, catalogue }), postWithUploads);
mirrorInUrl(store, defaults, ["model", "media", "layer", "head", "combine", "rollout"], page);
