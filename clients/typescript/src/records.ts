// The server's records, with the members that they have in JSON. Times are Unix milliseconds.

export type Status =
  "denied" | "pending" | "rejected" | "expired" | "ready" | "running" | "succeeded" | "failed" | "unknown";

export interface Evaluation {
  allowed: boolean;
  reason?: string | undefined;
  message?: string | undefined;
}

export interface Money {
  amountMinor: number;
  currency: string;
}

export interface Headroom {
  remaining: number;
  currency?: string;
  freesAt?: number;
}

export interface Action {
  actionId: string;
  actor: { agentId: string; userId?: string; delegationId?: string };
  action: string;
  resource: { type: string; id: string };
  effects: string[];
  createdAt: number;
  inputDigest: string;
  input?: unknown;
  inputExpired?: boolean;
  spend?: Money;
  expiresAt?: number;
  idempotencyKey?: string;
  context?: Record<string, unknown>;
}

export interface Decision {
  kind: "allow" | "deny";
  decisionId: string;
  reason?: string;
  message?: string;
  requestable?: boolean;
}

export interface Approval {
  approvalId: string;
  actionId: string;
  bindingDigest: string;
  approvedBy: string;
  approvedAt: number;
  approvedUntil: number;
}

export interface Rejection {
  rejectionId: string;
  actionId: string;
  rejectedBy: string;
  rejectedAt: number;
  reason: string;
}

export interface Lease {
  leaseId: string;
  actionId: string;
  expiresAt: number;
  consumedAt?: number;
}

/** How an effect ended. A `resultDigest` of null says that the result has none. */
export interface Report {
  status: "succeeded" | "failed";
  resultDigest?: string | null;
  error?: string;
  costs?: Money[];
}

export interface Receipt extends Report {
  receiptId: string;
  actionId: string;
  leaseId: string;
  executor: string;
  startedAt: number;
  completedAt: number;
  resultDigest?: string;
  overrun?: boolean;
  late?: boolean;
}

export interface ActionState {
  status: Status;
  action: Action;
  decision: Decision;
  bindingDigest: string;
  waitsUntil?: number;
  approval?: Approval;
  rejection?: Rejection;
  lease?: Lease;
  started?: { executor: string; startedAt: number; deadline: number };
  receipt?: Receipt;
}

export interface Waiting extends ActionState {
  id: string;
  kind: string;
}

export interface Simulation {
  action: Action;
  decision: Decision;
  bindingDigest: string;
  wouldExecute: boolean;
}

export interface GrantRequest {
  subjectAgentId: string;
  scopes: string[];
  effects: string[];
  resourceTypes: string[];
  expiresAt: number;
  resourceIds?: string[];
  spendLimit?: Money;
  parentDelegationId?: string;
  userId?: string;
}

export interface Grant extends GrantRequest {
  delegationId: string;
  issuerAgentId: string;
  issuedAt: number;
  depth: number;
  spent?: Money;
  revokedAt?: number;
}

export interface Revoked {
  revoked: number;
  delegationIds: string[];
  running: string[];
}

interface Task {
  subjectAgentId: string;
  delegationId: string;
  audience: string;
  action: string;
  scopes: string[];
  expiresAt: number;
  spendLimit?: Money;
  parentActionId?: string;
}

export interface HandoffRequest extends Task {
  input: unknown;
  parent?: Claims;
}

export interface Claims extends Task {
  handoffId: string;
  issuerAgentId: string;
  userId: string;
  inputDigest: string;
  issuedAt: number;
}

export interface Envelope {
  algorithm: string;
  claims: Claims;
  keyId: string;
  signature: string;
}

export interface Killed {
  killSwitch: { agentId: string; activatedAt: number; activatedBy: string; reason: string };
  results: { source: string; status: "fulfilled" | "rejected"; revoked?: number; error?: string }[];
  running: string[];
}
