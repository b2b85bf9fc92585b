// Axes and scales. A plot draws itself at its real width, so its text is the same size everywhere.

// Round numbers in the range: `count` of them at most, or about.
function linearTicks(low, high, count, least = 0) {
  const rough = Math.max((high - low) / count, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

function logTicks(low, high, count) {
  if (high / low < 5) return linearTicks(low, high, count);
  const powers = [];
  for (let i = Math.floor(Math.log10(low)); i <= Math.log10(high); ++i) powers.push(10 ** i);
  const within = (factors) =>
    powers.flatMap((power) => factors.map((factor) => factor * power))
      .filter((tick) => tick >= low && tick <= high);
  const ticks = [[1, 2, 5], [1, 3], [1]].map(within).find((some) => some.length <= count + 1);
  return ticks ?? within([1]).filter((_, i) => i % Math.ceil(powers.length / count) === 0);
}

// An axis is {low, high, label, log?, unit?, whole?}, or else {names} for a row each.

// It has room around the values, and a unit that suits the least of them.
function logAxis(name, values, units) {
  const known = values.filter((value) => value > 1e-30 && value < 1e30);
  const [least, most] = known.length ? [Math.min(...known), Math.max(...known)] : [1, 1];
  const margin = Math.max((most / least) ** 0.06, 1.03);
  const [unit, unitName] = unitFor(least, units);
  const label = `${name} (${unitName}, log scale)`;
  return { low: least / margin, high: most * margin, log: true, unit, label };
}

// Maps an axis's values to pixels. It has its ticks too, as [value, text].
function scaleOf(axis, from, to, spacing) {
  if (axis.names) {
    const scale = (row) => to + (row + 0.5) * (from - to) / axis.names.length;
    return Object.assign(scale, { ticks: [] });
  }
  const { low, high, unit = 1 } = axis;
  const warp = axis.log ? Math.log : (value) => value;
  const scale = (value) =>
    from + (to - from) * (warp(value) - warp(low)) / (warp(high) - warp(low));
  const count = Math.max(2, Math.abs(to - from) / spacing);
  const ticks = axis.log
    ? logTicks(low / unit, high / unit, count)
    : linearTicks(low / unit, high / unit, count, axis.whole ? 1 : 0);
  return Object.assign(scale, { ticks: ticks.map((tick) => [tick * unit, tickText(tick)]) });
}

function tickText(tick) {
  const [size, suffix] = tick >= 1e4 ? unitFor(tick, [[1e6, 'M'], [1e3, 'k']]) : [1, ''];
  return tick >= 1e9 ? tick.toExponential(0) : Number((tick / size).toPrecision(5)) + suffix;
}

function segment(style, x1, y1, x2, y2) {
  return svg(`line.${style}`, { x1, y1, x2, y2 });
}

function caption(style, x, y, anchor, ...text) {
  return svg(`text.${style}`, { x, y, dy: '.35em', 'text-anchor': anchor }, text);
}

function tooltip(text) {
  return svg('title', {}, text);
}

// `draw(x, y, frame)` gives the marks. With `y.names`, the rows set the height.
function plot({ title, x, y, height = 236, right = 10, draw }) {
  const left = y.names ? 14 + 6.6 * Math.min(Math.max(...y.names.map((n) => n.length), 2), 16) : 56;
  if (y.names) height = 42 + y.names.length * (y.rowHeight ?? 19);
  const element = html('div.plot');
  element.style.height = `${height}px`;

  const render = (width) => {
    const frame = { left, right: width - right, top: 6, bottom: height - 36 };
    const across = scaleOf(x, frame.left, frame.right, 44);
    const up = scaleOf(y, frame.bottom, frame.top, 32);
    const upright = caption('', 0, 0, 'middle', y.label);
    upright.setAttribute('transform', `translate(7 ${frame.bottom / 2}) rotate(-90)`);
    const rowName = (name, row) =>
      caption(
        row === y.strong ? 'strong' : '',
        left - 8,
        up(row),
        'end',
        shorten(name, 16),
        tooltip(name),
      );
    return svg(
      'svg',
      { width, height, role: 'img', 'aria-label': title },
      across.ticks.map(([at, text]) => [
        segment('grid', across(at), frame.top, across(at), frame.bottom),
        caption('', across(at), frame.bottom + 11, 'middle', text),
      ]),
      up.ticks.map(([at, text]) => [
        segment('grid', left, up(at), frame.right, up(at)),
        caption('', left - 6, up(at), 'end', text),
      ]),
      segment('axis', left, frame.bottom, frame.right, frame.bottom),
      caption('', (left + frame.right) / 2, height - 8, 'middle', x.label),
      y.names ? y.names.map(rowName) : upright,
      draw(across, up, frame),
    );
  };
  new ResizeObserver(([{ contentRect: { width } }]) => {
    if (width > left + right) fill(element, render(Math.floor(width)));
  }).observe(element);
  return element;
}

// Each entry is [its colour's class, its name].
function legend(entries) {
  const item = ([tone, name]) => html('span', html(`span.swatch.${tone}`), shorten(name, 40));
  return html('div.legend', entries.map(item));
}
