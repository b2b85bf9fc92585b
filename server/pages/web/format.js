// Names, and numbers with their units. What is missing is a dash.

const TIME_UNITS = [[1e6, 's'], [1e3, 'ms'], [1, 'µs']];
const FLOP_UNITS = [[1e15, 'PFLOP/s'], [1e12, 'TFLOP/s'], [1e9, 'GFLOP/s'], [1e6, 'MFLOP/s']];
const BANDWIDTH_UNITS = [[1e12, 'TB/s'], [1e9, 'GB/s'], [1e6, 'MB/s']];
const SIZE_UNITS = [[2 ** 40, 'TiB'], [2 ** 30, 'GiB'], [2 ** 20, 'MiB']];

const COUNT = new Intl.NumberFormat('en');

function shorten(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

// 'A=1,B=x' gives ['A=1', 'B=x']. A value may have spaces and commas of its own.
function settingsOf(config) {
  return config.split(/,(?=\w+=)/);
}

function formatConfig(config) {
  return settingsOf(config).join(' ');
}

// The greatest unit that the value has one of, as [its size, its name].
function unitFor(value, units) {
  return units.find(([size]) => value >= size * 0.9995) ?? units.at(-1);
}

function threeDigits(value) {
  return value >= 999.5 && value < 1e9 ? formatCount(Math.round(value)) : value.toPrecision(3);
}

function withUnit(value, units) {
  if (value == null) return '–';
  const [size, name] = unitFor(value, units);
  return `${threeDigits(value / size)}\u00a0${name}`;
}

function formatTime(time_us) {
  return withUnit(time_us, TIME_UNITS);
}

function formatCount(count) {
  return COUNT.format(count);
}

function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

function formatRatio(ratio) {
  return ratio == null ? '–' : `${threeDigits(ratio)}×`;
}

function formatShare(share) {
  return share > 0 && share < 0.005 ? '<1%' : `${formatCount(Math.round(100 * share))}%`;
}

function formatDuration(seconds) {
  const whole = Math.round(seconds ?? 0);
  return whole < 120 ? `${whole}\u00a0s` : `${Math.round(whole / 60)}\u00a0min`;
}

function formatDate(unix_ms) {
  const date = new Date(unix_ms);
  if (!unix_ms || Number.isNaN(date.getTime())) return '–';
  const local = new Date(unix_ms - date.getTimezoneOffset() * 60e3);
  return Number.isNaN(local.getTime()) ? '–' : local.toISOString().slice(0, 16).replace('T', ' ');
}

function gainOf({ time_us, default_us }) {
  return time_us && default_us ? default_us / time_us : null;
}

// In FLOP/s if the template counts those, and else in bytes. An emulator has no rate.
function formatRate({ flops, bytes, time_us, emulated }) {
  if (emulated || !time_us || !(flops || bytes)) return '–';
  return withUnit((flops ?? bytes) / time_us * 1e6, flops ? FLOP_UNITS : BANDWIDTH_UNITS);
}
