// Calls `layOut` now, and whenever the element's width changes. A folded element waits until it has one.
function onWidth(element, layOut) {
  let width = 0;
  const update = () => {
    if (!element.clientWidth || element.clientWidth === width) return;
    width = element.clientWidth;
    layOut();
  };
  update();
  // Laying out changes the height, which an observer may not do within its own call.
  new ResizeObserver(() => requestAnimationFrame(update)).observe(element);
}
