import { draft, onSubmit, textBox } from "headscope/ui/controls.js";
import { html } from "lit-html";

/** The Why and Model tabs explain the same answer. @param {Scene} scene */
export function otherAnswer(scene, answer = "Explain another answer", rival = "Against a rival") {
  const explain = () => {
    const [why_answer, why_rival] = ["why_answer", "why_rival"].map((name) => draft(scene, name).trim());
    scene.note({ drafts: {} });
    scene.set({ why_answer, why_rival, source: -1 });
    scene.retry();
  };
  return html`<form class="sweep" @submit=${onSubmit(explain)}><div class="fields">
    ${textBox(scene, "why_answer", answer, { placeholder: "Its own" })}
    ${textBox(scene, "why_rival", rival, { placeholder: "Optional" })}
    <div class="actions"><button>Explain</button></div>
  </div></form>`;
}
