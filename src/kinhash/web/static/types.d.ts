// What the server sends. `GET /api/openapi.json` is the full description.

/** Left, top, right and bottom, as fractions of the picture. */
export type Box = [number, number, number, number];

export interface Card {
  id: number;
  path: string;
  time: number | null;
  page: number | null;
  width: number | null;
  height: number | null;
  size: number;
  version: string;
  away: boolean;
  kind: "picture" | "video" | "animation" | "document" | "vector";
  score?: number;
  box?: Box | null;
  is_source?: boolean;
}

export interface Job {
  run: number;
  state: "idle" | "running" | "done" | "failed";
  stage: string;
  done: number;
  total: number | null;
  error: string | null;
  outcome: string | null;
}

export type JobName = "learning" | "duplicates" | "updating";

export interface Status extends Record<JobName, Job> {
  name: string;
  commit: string;
  revision: string;
  complete: boolean;
  up_to_date: boolean;
  is_writing: boolean;
  media_key: string;
  most_upload_bytes: number;
  has_parts: boolean;
}

export interface Page {
  total: number;
  offset: number;
  items: Card[];
}

export interface Found {
  query: string;
  upload: string | null;
  like: Card[];
  alike: Card[];
  unlike: Card[];
  results: Card[];
  cut_off: number | null;
}

export interface Coverage {
  is_on: boolean;
  missing: number;
  megabytes: number;
  seconds: number;
}

export interface Question {
  a: Card;
  b: Card;
}

export interface TaughtMark {
  kind: "label" | "alike" | "unlike" | "apart";
  label: string | null;
  paths: string[];
  items: (Card | null)[];
}

export interface Lesson {
  number: number;
  time: string;
  source: string;
  labels: number;
  pairs: number;
  not_duplicates: number;
  undone: boolean;
  marks: TaughtMark[];
}

export interface Gain {
  measure: string;
  before: number;
  after: number;
  summary: string;
}

export interface Info {
  features: string[];
  view_weights: number[];
  labels: number;
  pairs: number;
  up_to_date: boolean;
}

export interface Groups {
  job: Job;
  is_stale: boolean;
  total: number | null;
  spare_bytes: number;
  groups: Card[][];
  relations: string[][];
  reasons: string[];
  moved: number;
}

export interface SuggestedCard extends Card {
  label: string | null;
  confidence: number;
}

export interface Suggested {
  label: string | null;
  total: number;
  items: SuggestedCard[];
}

export interface SuspectCard extends Card {
  problem: "label" | "outlier";
  labels: string[];
  suggested: string | null;
  score: number;
}

export interface MemberCard extends Card {
  labels: string[];
}

export interface ShownCluster {
  cluster: number;
  key: string;
  name: string | null;
  total: number;
  unlabelled: number;
  items: MemberCard[];
}

export interface Stored {
  lesson: number | null;
  labels: number;
}

export interface Playing {
  type: string | null;
  start: number;
}

export interface Schema {
  $ref?: string;
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  contentMediaType?: string;
  format?: string;
  type?: string;
}

export interface Body {
  content?: Record<string, { schema?: Schema }>;
}

export interface Operation {
  description: string;
  parameters?: { name: string; schema: Schema; description?: string }[];
  requestBody?: Body;
  responses: Record<number, Body>;
}

/** The reply to each GET under /api. */
export interface Routes {
  [playing: `items/${number}/playing`]: Playing;
  [lesson: `lessons/${number}`]: Lesson;
  [cluster: `clusters/${string}`]: ShownCluster;
  clusters: { total: number; clusters: ShownCluster[] };
  duplicates: Groups;
  folders: { path: string; items: number }[];
  info: Info;
  items: Page;
  labels: Record<string, number>;
  learning: { quality: Gain[] };
  lessons: { total: number; lessons: Lesson[] };
  "openapi.json": {
    paths: Record<string, Record<string, Operation>>;
    components: { schemas: Record<string, Schema> };
  };
  questions: Question[];
  review: SuspectCard[];
  search: Found;
  skipped: { total: number; files: { path: string; reason: string }[] };
  status: Status;
  words: Coverage;
  suggestions: { total: number; classes: Suggested[] };
  "suggestions/files": Suggested;
  "suggestions/questions": SuggestedCard[];
}

/** Parameters of an address. Empty ones are left out. */
export type Terms = Record<string, string | number | boolean | null | undefined>;
