import { API } from "headscope/core/api.js";

/** @returns {Promise<Catalogue>} */
export const fetchCatalogue = async () => (await fetch(`${API}/models`)).json();
