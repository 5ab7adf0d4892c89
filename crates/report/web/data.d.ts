// The JSON that each page carries, as the two data.rs under src/page write it.

/** A frame, or one phase of a language model. A run's page carries a list of them. */
interface Pass {
  latency_ms: number;
  commands: Command[];
  /** A short name for each command. */
  labels: string[];
  causes: [name: string, meaning: string][];
  /** In execution order, each starting where the one before ends. */
  jobs: Slice[];
  tracks: Track[];
  memories: Memory[];
  roofline: Roofline;
}

interface Memory {
  name: string;
  capacity_bytes: number;
  bytes_per_job: number[];
}

interface Command {
  name: string;
  op: string;
  nodes: string[];
  tiles: number;
  macs: number;
  mac_cycles: number;
  runtime_ms: number;
  cause: string;
  what: string;
  shapes: string;
  aliases: string;
  utilisation: number | null;
  weight_bytes: number;
  read_bytes: number;
  write_bytes: number;
  in_layout: string;
  out_layout: string;
}

/** A stretch of one queue's time, of which `busy_us` is not spent waiting. */
type Slice = [start_us: number, end_us: number, busy_us: number, command: number, bytes: number];

interface Track {
  name: string;
  /** For a narrow window. */
  brief: string;
  /** A colour's name in the style sheet; without one, a slice takes that of its command's cause. */
  colour: string | null;
  slices: Slice[];
}

interface Roofline {
  peak_gmacs: number;
  slopes: { name: string; gb_per_s: number }[];
  x_title: string;
  /** `macs_per_byte` is null for a command that moves no bytes. */
  points: { command: number; macs_per_byte: number | null; gmacs: number }[];
}

interface SweepData {
  settings: Setting[];
  measures: Measure[];
  objectives: { column: string; maximise: boolean }[];
  /** What `rows.reason` points into. That of a feasible row is empty. */
  reasons: string[];
  rows: { pareto: number[]; reason: number[] };
  /** The parts of a row's command: text that all rows share, or a place in `settings`. */
  command: (string | number)[];
  /** Which of the sweep's points the page is without. */
  lacks: "some" | "beaten" | null;
}

interface Setting {
  name: string;
  is_workload: boolean;
  /** In rising order. */
  levels: { text: string; number: number | null; band: number; words: string[] }[];
  /** The labels of a heat map's axis. */
  bands: string[];
  /** For each row, its place in `levels`. */
  choices: number[];
}

interface Measure {
  name: string;
  higher_is_better: boolean;
  /** Whether the page has the best point in it of each cell of every heat map. */
  has_bests: boolean;
  values: (number | null)[];
}
