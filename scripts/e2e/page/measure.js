// What a reader gets of the page that is open. page_test.go judges it.
(() => {
  const channels = colour => colour.match(/[\d.]+/g).map(Number);
  const luminance = colour => {
    const [r, g, b] = channels(colour).map(c => c / 255).map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const behind = e => {
    const colour = getComputedStyle(e).backgroundColor;
    return channels(colour)[3] === 0 ? behind(e.parentElement) : colour;
  };
  const texts = [...document.body.querySelectorAll("*")].filter(e =>
    e.checkVisibility() && [...e.childNodes].some(n => n.nodeType === Node.TEXT_NODE && n.data.trim()));
  const contrast = e => {
    const [dark, light] = [luminance(getComputedStyle(e).color), luminance(behind(e))].sort((a, b) => a - b);
    return (light + 0.05) / (dark + 0.05);
  };
  const shapes = new Map([...document.querySelectorAll(".sign")].map(e => [getComputedStyle(e).color, getComputedStyle(e, "::before").clipPath]));
  return {
    width: document.documentElement.scrollWidth,
    height: document.documentElement.scrollHeight,
    dark: luminance(behind(document.body)) < 0.5,
    contrast: Math.min(...texts.map(contrast)),
    spilled: [...document.querySelectorAll("th, td:not(.chart td), pre, h3")].filter(e => e.checkVisibility() && e.scrollWidth > e.clientWidth + 1).length,
    foreign: document.querySelectorAll("script, img, a, iframe, svg, [onerror], [onload]").length,
    rows: [...document.querySelectorAll(".matrix tbody tr")].filter(e => e.checkVisibility()).length,
    shapeless: [...shapes.values()].filter(shape => shape === "none").length,
    text: document.body.innerText,
  };
})()
