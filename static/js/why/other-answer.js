import { draft, onSubmit, textBox } from "headscope/ui/controls.js";
import { html } from "lit-html";

/** The Why and Model tabs explain the same answer. @param {Scene} scene */
export function otherAnswer(scene, answer = "Explain another answer", rival = "Against a rival") {
  const explain = () => {
    const [why_answer, why_rival] = ["why_answer", "why_rival"].map((name) => draft(scene, name).trim());
    scene.setTransient({ drafts: {} });
    // An earlier sweep gives way, so that the Test tab proposes the new pair.
    const swept = why_answer === scene.state.answer && why_rival === scene.state.rival;
    const resetSweep = (why_answer || why_rival) && !swept && { answer: "", rival: "" };
    scene.set({ why_answer, why_rival, source: -1, ...resetSweep });
    scene.retry();
  };
  return html`<form class="sweep" @submit=${onSubmit(explain)}><div class="fields">
    ${textBox(scene, "why_answer", answer, { placeholder: "Its own" })}
    ${textBox(scene, "why_rival", rival, { placeholder: "Optional" })}
    <div class="actions"><button>Explain</button></div>
  </div></form>`;
}
