// The anywidget front end: a frame, and a relay between it and the kernel. It runs alone, with no imports.

/**
 * @typedef {object} WidgetModel
 * @property {(name: string) => string} get
 * @property {(message: unknown) => void} send
 * @property {(event: string, handler: (reply: Json, buffers: DataView[]) => void) => void} on
 */

/** @param {{model: WidgetModel, el: HTMLElement}} widget */
function render({ model, el }) {
  const frame = Object.assign(document.createElement("iframe"), {
    title: "Headscope",
    srcdoc: model.get("page"),
  });
  frame.style.cssText = "width:100%;height:640px;border:0;border-radius:12px";
  /** @param {MessageEvent} event */
  const fromFrame = ({ source, data }) => {
    if (source !== frame.contentWindow) return;
    if (data.height) frame.style.height = `${data.height}px`;
    else model.send(data);
  };
  addEventListener("message", fromFrame);
  model.on("msg:custom", (reply, [view]) => {
    const bytes = view?.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);
    frame.contentWindow?.postMessage({ ...reply, bytes }, "*");
  });
  el.append(frame);
  return () => removeEventListener("message", fromFrame);
}

export default { render };
