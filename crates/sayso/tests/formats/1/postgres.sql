--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: kept_format; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA kept_format;


--
-- Name: append_audit(bigint, bigint, bytea); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.append_audit(of_org bigint, entries bigint, block bytea) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH made AS (
        SELECT audited + entries AS last, link AS previous,
               sha256(link || int8send(audited + entries) || int8send(entries) || block) AS link
        FROM "kept_format".organizations WHERE number = of_org AND entries > 0
    ), counted AS (
        UPDATE "kept_format".organizations SET audited = made.last, link = made.link FROM made WHERE number = of_org
    )
    INSERT INTO "kept_format".audit (org, last, count, previous, link, body)
    SELECT of_org, made.last, entries, made.previous, made.link, block FROM made;
END $$;


--
-- Name: be_durable(); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.be_durable() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF current_setting('synchronous_commit') IN ('off', 'local') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;


--
-- Name: begin_write(bigint, bigint); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.begin_write(of_org bigint, assumed bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    present bigint;
BEGIN
    PERFORM "kept_format".be_durable();
    SELECT stamp INTO STRICT present FROM "kept_format".organizations WHERE number = of_org FOR NO KEY UPDATE;
    RETURN assumed IS NULL OR assumed = present;
END $$;


--
-- Name: charge(bigint, bigint, bigint[], text[], text[], bigint[], bigint[], bigint[]); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.charge(of_org bigint, moment bigint, places bigint[], ids text[], total_keys text[], amounts bigint[], frees bigint[], caps bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    rises bigint[];
    unfit bigint[];
BEGIN
    PERFORM "kept_format".sweep(total_keys, moment);
    rises := ARRAY(
        SELECT s.amount - coalesce((SELECT c.amount FROM "kept_format".charges c WHERE c.id = s.id), 0)
        FROM unnest(ids, amounts) WITH ORDINALITY AS s (id, amount, n) ORDER BY s.n
    );
    unfit := ARRAY(
        SELECT r.place FROM (
            SELECT s.place, s.rise, s.cap,
                   coalesce((SELECT t.total FROM "kept_format".totals t WHERE t.key = s.key), 0)
                       + sum(s.rise) OVER (PARTITION BY s.key ORDER BY s.place) AS reached
            FROM unnest(places, total_keys, rises, caps) AS s (place, key, rise, cap)
        ) r WHERE r.rise > 0 AND r.reached > r.cap
    );
    IF cardinality(unfit) = 0 THEN
        INSERT INTO "kept_format".charges (id, key, amount, frees_at) SELECT * FROM unnest(ids, total_keys, amounts, frees)
        ON CONFLICT (id) DO UPDATE SET amount = excluded.amount, frees_at = excluded.frees_at;
        INSERT INTO "kept_format".totals AS t (key, org, total)
        SELECT s.key, of_org, sum(s.rise) FROM unnest(total_keys, rises) AS s (key, rise) GROUP BY s.key
        ON CONFLICT (key) DO UPDATE SET total = t.total + excluded.total WHERE excluded.total <> 0;
    END IF;
    RETURN unfit;
END $$;


--
-- Name: commit_audit(bigint, bigint, bytea); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.commit_audit(of_org bigint, entries bigint, block bytea) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM "kept_format".begin_write(of_org, NULL);
    PERFORM "kept_format".append_audit(of_org, entries, block);
    RETURN (SELECT audited FROM "kept_format".organizations WHERE number = of_org);
END $$;


--
-- Name: commit_charge(bigint, bigint, bigint, bytea, bigint, text, text, bigint, bigint, bigint); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.commit_charge(of_org bigint, assumed bigint, entries bigint, block bytea, moment bigint, charge_id text, total_key text, amount bigint, frees bigint, cap bigint) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    IF NOT "kept_format".begin_write(of_org, assumed) THEN
        RETURN NULL;
    END IF;
    IF cardinality("kept_format".charge(
        of_org, moment, ARRAY[1::bigint], ARRAY[charge_id], ARRAY[total_key], ARRAY[amount], ARRAY[frees], ARRAY[cap]
    )) > 0 THEN
        RETURN false;
    END IF;
    PERFORM "kept_format".append_audit(of_org, entries, block);
    RETURN true;
END $$;


--
-- Name: commit_facts(bigint, bigint, bigint, bytea, text[], text[], boolean[], bigint, text, bigint); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.commit_facts(of_org bigint, assumed bigint, entries bigint, block bytea, keys text[], bodies text[], from_files boolean[], new_stamp bigint, log text, kept bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    made bigint;
BEGIN
    IF NOT "kept_format".begin_write(of_org, assumed) THEN
        RETURN false;
    END IF;
    INSERT INTO "kept_format".changes (org, revision, stamp, body)
    SELECT of_org, revision, stamp, log FROM "kept_format".organizations WHERE number = of_org AND log IS NOT NULL;
    UPDATE "kept_format".organizations SET revision = revision + 1, stamp = new_stamp WHERE number = of_org
    RETURNING revision INTO made;
    DELETE FROM "kept_format".changes WHERE org = of_org AND revision = made - kept - 1;
    PERFORM "kept_format".write_facts(of_org, keys, bodies, from_files);
    PERFORM "kept_format".append_audit(of_org, entries, block);
    PERFORM pg_notify('"kept_format"', '');
    RETURN true;
END $$;


--
-- Name: commit_nonce(bigint, bigint, bigint, bytea, text, bigint); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.commit_nonce(of_org bigint, assumed bigint, entries bigint, block bytea, nonce text, expiry bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NOT "kept_format".begin_write(of_org, assumed) THEN
        RETURN NULL;
    END IF;
    INSERT INTO "kept_format".nonces (org, digest, expires_at) VALUES (of_org, nonce, expiry) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM "kept_format".append_audit(of_org, entries, block);
    RETURN true;
END $$;


--
-- Name: commit_steps(bigint, bigint, bigint, bytea, text[], bigint[], text[], text[], text[], bigint[], text[], text[], boolean[], bigint, bigint[], text[], text[], bigint[], bigint[], bigint[], bigint[]); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.commit_steps(of_org bigint, assumed bigint, entries bigint, block bytea, keys text[], versions bigint[], agents text[], bodies text[], progresses text[], waits bigint[], lease_keys text[], awaited text[], opens boolean[], moment bigint, places bigint[], charge_ids text[], total_keys text[], amounts bigint[], frees bigint[], caps bigint[], dues bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    conflicts bigint[];
BEGIN
    IF NOT "kept_format".begin_write(of_org, assumed) THEN
        RETURN NULL;
    END IF;
    conflicts := ARRAY(
        SELECT s.place FROM unnest(keys, versions) WITH ORDINALITY AS s (key, version, place)
        WHERE s.version <> coalesce((SELECT a.version FROM "kept_format".actions a WHERE a.key = s.key), 0)
    );
    IF cardinality(conflicts) = 0 AND cardinality(places) > 0 THEN
        conflicts := "kept_format".charge(of_org, moment, places, charge_ids, total_keys, amounts, frees, caps);
    END IF;
    IF cardinality(conflicts) > 0 THEN
        RETURN conflicts;
    END IF;
    IF 0 = ANY (versions) THEN
        INSERT INTO "kept_format".actions (key, org, version, waits_until, agent, action, progress, is_open, notice_due)
        SELECT s.key, of_org, 1, s.wait, s.agent, s.body, s.progress, s.is_open, s.due
        FROM unnest(keys, versions, waits, agents, bodies, progresses, opens, dues)
            AS s (key, version, wait, agent, body, progress, is_open, due)
        WHERE s.version = 0;
    END IF;
    IF 0 < ANY (versions) THEN
        UPDATE "kept_format".actions a
        SET version = s.version + 1, waits_until = s.wait, progress = s.progress, is_open = s.is_open, notice_due = s.due
        FROM unnest(keys, versions, waits, progresses, opens, dues) AS s (key, version, wait, progress, is_open, due)
        WHERE s.version > 0 AND a.key = s.key;
    END IF;
    IF '' <> ANY (lease_keys) THEN
        INSERT INTO "kept_format".leases (key, action)
        SELECT s.lease, s.key FROM unnest(lease_keys, keys) AS s (lease, key) WHERE s.lease <> ''
        ON CONFLICT (key) DO UPDATE SET action = excluded.action;
    END IF;
    IF cardinality(awaited) > 0 THEN
        PERFORM pg_notify('"kept_format"', key) FROM unnest(awaited) AS key;
    END IF;
    PERFORM "kept_format".append_audit(of_org, entries, block);
    RETURN conflicts;
END $$;


--
-- Name: purge_expired(bigint, bigint); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.purge_expired(of_org bigint, moment bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM "kept_format".nonces WHERE org = of_org AND expires_at <= moment;
    PERFORM "kept_format".begin_write(of_org, NULL);
    -- In two statements, and not key by key: every task has totals of its own.
    WITH gone AS (
        DELETE FROM "kept_format".charges c USING "kept_format".totals t
        WHERE t.org = of_org AND c.key = t.key AND c.frees_at <= moment RETURNING c.key, c.amount
    )
    UPDATE "kept_format".totals t SET total = t.total - freed.amount
    FROM (SELECT key, sum(amount) AS amount FROM gone GROUP BY key) freed WHERE t.key = freed.key;
    DELETE FROM "kept_format".totals t
    WHERE t.org = of_org AND t.total = 0 AND NOT EXISTS (SELECT FROM "kept_format".charges c WHERE c.key = t.key);
END $$;


--
-- Name: sweep(text[], bigint); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.sweep(total_keys text[], moment bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
DECLARE
    one text;
BEGIN
    FOR one IN SELECT DISTINCT unnest(total_keys) LOOP
        WITH gone AS (DELETE FROM "kept_format".charges WHERE key = one AND frees_at <= moment RETURNING amount)
        UPDATE "kept_format".totals SET total = total - (SELECT sum(amount) FROM gone)
        WHERE key = one AND EXISTS (SELECT FROM gone);
    END LOOP;
END $$;


--
-- Name: write_facts(bigint, text[], text[], boolean[]); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.write_facts(of_org bigint, keys text[], bodies text[], from_files boolean[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_custom_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
BEGIN
    DELETE FROM "kept_format".facts
    WHERE org = of_org AND key = ANY (ARRAY(SELECT s.key FROM unnest(keys, bodies) AS s (key, body) WHERE s.body IS NULL));
    INSERT INTO "kept_format".facts (org, key, body, from_file)
    SELECT of_org, s.key, s.body, s.from_file FROM unnest(keys, bodies, from_files) AS s (key, body, from_file)
    WHERE s.body IS NOT NULL
    ON CONFLICT (org, key) DO UPDATE SET body = excluded.body, from_file = excluded.from_file;
END $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: actions; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.actions (
    key text NOT NULL COLLATE pg_catalog."C",
    sequence bigint NOT NULL,
    org bigint NOT NULL,
    version bigint NOT NULL,
    waits_until bigint,
    notice_due bigint,
    is_open boolean NOT NULL,
    agent text NOT NULL COLLATE pg_catalog."C",
    action text NOT NULL,
    progress text NOT NULL
)
WITH (fillfactor='40');


--
-- Name: actions_sequence_seq; Type: SEQUENCE; Schema: kept_format; Owner: -
--

ALTER TABLE kept_format.actions ALTER COLUMN sequence ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME kept_format.actions_sequence_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: audit; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.audit (
    org bigint NOT NULL,
    last bigint NOT NULL,
    count bigint NOT NULL,
    previous bytea NOT NULL,
    link bytea NOT NULL,
    body bytea NOT NULL
);
ALTER TABLE ONLY kept_format.audit ALTER COLUMN body SET STORAGE EXTERNAL;


--
-- Name: changes; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.changes (
    org bigint NOT NULL,
    revision bigint NOT NULL,
    stamp bigint NOT NULL,
    body text NOT NULL
);


--
-- Name: charges; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.charges (
    id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    amount bigint NOT NULL,
    frees_at bigint NOT NULL
);


--
-- Name: counts; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.counts (
    org bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    hour bigint NOT NULL,
    allowed bigint NOT NULL,
    asked bigint NOT NULL,
    denied bigint NOT NULL,
    approved bigint NOT NULL,
    rejected bigint NOT NULL
);


--
-- Name: facts; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.facts (
    org bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    from_file boolean NOT NULL
);


--
-- Name: leases; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.leases (
    key text NOT NULL COLLATE pg_catalog."C",
    action text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: migrations; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.migrations (
    version integer NOT NULL
);


--
-- Name: nodes; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.nodes (
    node bigint NOT NULL,
    beat bigint NOT NULL,
    orgs bigint[] NOT NULL,
    revisions bigint[] NOT NULL
)
WITH (fillfactor='20');


--
-- Name: nonces; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.nonces (
    org bigint NOT NULL,
    digest text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL
);


--
-- Name: organizations; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.organizations (
    number bigint NOT NULL,
    slug text NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    stamp bigint DEFAULT 0 NOT NULL,
    audited bigint DEFAULT 0 NOT NULL,
    link bytea DEFAULT '\x'::bytea NOT NULL
)
WITH (fillfactor='20');


--
-- Name: organizations_number_seq; Type: SEQUENCE; Schema: kept_format; Owner: -
--

ALTER TABLE kept_format.organizations ALTER COLUMN number ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME kept_format.organizations_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: totals; Type: TABLE; Schema: kept_format; Owner: -
--

CREATE TABLE kept_format.totals (
    key text NOT NULL COLLATE pg_catalog."C",
    org bigint NOT NULL,
    total bigint NOT NULL
)
WITH (fillfactor='20');


--
-- Data for Name: actions; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.actions VALUES ('1 act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0', 1, 1, 2, NULL, NULL, false, 'bot', '{"actionId":"act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0","actor":{"agentId":"bot","userId":"maria","scopes":[],"delegationId":"dlg_686072a3-ada0-4ec9-a327-d92a714e1ea5"},"createdAt":1800000000000,"inputDigest":"b4cc37823b92752d281e1be62bd10a6bf265cb72ee2de66b11d3df7f9b26d9d0","action":"refund","resource":{"type":"customer","id":"c1"},"effects":["transfer"],"input":{"amount":4000},"spend":{"amountMinor":4000,"currency":"USD"},"expiresAt":1800086400000,"idempotencyKey":"paid"}', '{"bindingDigest":"6214902ca0b57b9818d863ee72a8422d27695570d1f24ff94b1c37e6d715aac6","decision":{"kind":"allow","decisionId":"decision_8618f113-bf78-4193-82dc-1bc5864fbe21","evaluatedAt":1800000000000},"lease":{"leaseId":"lease_6860e499-fac0-4985-a0f9-71008d16c312","actionId":"act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0","bindingDigest":"6214902ca0b57b9818d863ee72a8422d27695570d1f24ff94b1c37e6d715aac6","issuedAt":1800000000000,"expiresAt":1800000060000,"maximumUses":1,"consumedAt":1800000000000},"started":{"executor":"billing","startedAt":1800000000000,"deadline":1800000900000},"receipt":{"receiptId":"rcpt_68604d81-af58-4f3c-a1b2-7bf02e813b38","actionId":"act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0","leaseId":"lease_6860e499-fac0-4985-a0f9-71008d16c312","executor":"billing","status":"succeeded","startedAt":1800000000000,"completedAt":1800000000000,"resultDigest":"f06a36f957e6a00ef30c2fb56ad62de45e13eca69670b92bf8f2b1144ac75d53"},"held":[{"key":"grant dlg_686072a3-ada0-4ec9-a327-d92a714e1ea5","currency":"USD","amount":4000,"freesAt":9223372036854775807},{"key":"limit USD 9 agent:bot daily","currency":"USD","amount":4000,"freesAt":1800086400000}]}');
INSERT INTO kept_format.actions VALUES ('1 act_61a461790f83b9a3111af2ec331a6f285b900f077cfbad72884da5c1b87b089d', 2, 1, 2, NULL, NULL, true, 'bot', '{"actionId":"act_61a461790f83b9a3111af2ec331a6f285b900f077cfbad72884da5c1b87b089d","actor":{"agentId":"bot","scopes":[]},"createdAt":1800000000000,"inputDigest":"80873c124abd1652c745555732031fc0f352ac988e24b3785b35630b899246d9","action":"refund","resource":{"type":"customer","id":"c1"},"effects":["transfer"],"input":{"amount":6000},"spend":{"amountMinor":6000,"currency":"USD"},"idempotencyKey":"approved"}', '{"bindingDigest":"a09cd8fd77610914446cf1b99c86bd5f0d1ad90fbe8dfc82abd12f1c441b88a6","decision":{"kind":"allow","decisionId":"decision_36117673-7066-4374-b3b7-870b76062ba4","evaluatedAt":1800000000000,"metadata":{"rules":["`large`"]}},"waitsUntil":1800086400000,"votes":[{"by":"maria","at":1800000000000}],"approval":{"approvalId":"apr_68609d40-0fc1-4e5b-a9b2-2e86b654cf4a","actionId":"act_61a461790f83b9a3111af2ec331a6f285b900f077cfbad72884da5c1b87b089d","bindingDigest":"a09cd8fd77610914446cf1b99c86bd5f0d1ad90fbe8dfc82abd12f1c441b88a6","approvedBy":"maria","approvedAt":1800000000000,"approvedUntil":1800000900000}}');
INSERT INTO kept_format.actions VALUES ('1 task_68609e2d-5177-4dd1-8fc9-8026ddc9b47a', 5, 1, 1, NULL, NULL, true, 'bot', '{"actionId":"task_68609e2d-5177-4dd1-8fc9-8026ddc9b47a","actor":{"agentId":"bot","scopes":[]},"createdAt":1800000000000,"inputDigest":"74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b","purpose":{"kind":"task"},"action":"open","resource":{"type":"task","id":"task_68609e2d-5177-4dd1-8fc9-8026ddc9b47a"},"effects":[],"expiresAt":1800003600000}', '{"bindingDigest":"0ee2ad4bdc3486e8b61502648e88e424b16b0afa9c89ce5a68910a4c1f0968eb","decision":{"kind":"allow","decisionId":"decision_f1ad11c9-7f46-4a99-942d-73f7af58537e","evaluatedAt":1800000000000}}');
INSERT INTO kept_format.actions VALUES ('1 act_ac7aaeda719ab22be72f2923b4fbefa4d50f5f0c0f221d17315d9d1e443302af', 3, 1, 2, NULL, NULL, false, 'bot', '{"actionId":"act_ac7aaeda719ab22be72f2923b4fbefa4d50f5f0c0f221d17315d9d1e443302af","actor":{"agentId":"bot","scopes":[]},"createdAt":1800000000000,"inputDigest":"7117505a552c979b0427b9988dfdb2565a00b347dfcdb3393d1661ca3f30b104","action":"refund","resource":{"type":"customer","id":"c1"},"effects":["transfer"],"input":{"amount":7000},"spend":{"amountMinor":7000,"currency":"USD"},"idempotencyKey":"rejected"}', '{"bindingDigest":"193525140b0a008181c86b34a9ddac0ecbfc8fcaf87927232198e6cb8d9cf12a","decision":{"kind":"deny","reason":"rejected","message":"No","requestable":false,"decisionId":"decision_fcdee516-afe2-4a68-a425-76ba52ba4a51","evaluatedAt":1800000000000},"waitsUntil":1800086400000,"rejection":{"rejectionId":"rej_6860cc58-78e9-4cc1-a68c-6b297c123abe","actionId":"act_ac7aaeda719ab22be72f2923b4fbefa4d50f5f0c0f221d17315d9d1e443302af","bindingDigest":"193525140b0a008181c86b34a9ddac0ecbfc8fcaf87927232198e6cb8d9cf12a","rejectedBy":"maria","rejectedAt":1800000000000,"reason":"No"}}');
INSERT INTO kept_format.actions VALUES ('1 act_df696394613985f29bbdf77eb11b74646c65b38d187317b40e4af678ceb9fa1a', 4, 1, 1, 1800086400000, NULL, true, 'bot', '{"actionId":"act_df696394613985f29bbdf77eb11b74646c65b38d187317b40e4af678ceb9fa1a","actor":{"agentId":"bot","scopes":[]},"createdAt":1800000000000,"inputDigest":"74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b","action":"invoke","resource":{"type":"mcp_tool","id":"pay/look"},"effects":["read"],"idempotencyKey":"call_8bf1ebc22cf62ac2dd089e8afc69a1902c2cac71751b588654bb6b9ddaced1fc"}', '{"bindingDigest":"02a65affb2173104cee7b95f4b8d401ac75bdded8a4d99a0f032939c59595cfc","decision":{"kind":"deny","reason":"approval_required","message":"A person must approve this action.","requestable":true,"prerequisites":[{"kind":"approval","prerequisiteId":"approval-1","title":"A person must approve this action.","quorum":1}],"decisionId":"decision_23624ec0-c02b-4497-8e37-61dfa756005c","evaluatedAt":1800000000000,"metadata":{"rules":["`tools`"]}},"waitsUntil":1800086400000}');
INSERT INTO kept_format.actions VALUES ('1 jit_6860ac94-7181-4ec0-9ac5-0c18d2375bbc', 6, 1, 1, NULL, NULL, true, 'bot', '{"actionId":"jit_6860ac94-7181-4ec0-9ac5-0c18d2375bbc","actor":{"agentId":"bot","scopes":[]},"createdAt":1800000000000,"inputDigest":"ffb16d19e156fc619e716832ba7a8593e4fc3b2bd5be86a2eafaada8f182a662","purpose":{"kind":"jit","taskId":"task_68609e2d-5177-4dd1-8fc9-8026ddc9b47a","task":{},"actions":["read"],"ttl":600,"risk":{"score":10,"level":"low","pdpConsulted":true,"pdpDecision":"none"}},"action":"read","resource":{"type":"file","id":"a"},"effects":[],"input":{"actions":["read"],"identifier":"a","type":"file"},"expiresAt":1800003600000}', '{"bindingDigest":"4459a11134d42d212fc30365f34cd53ecb03c3dba28b54202ca77cdce31efc12","decision":{"kind":"allow","decisionId":"decision_18aae67c-4561-43e1-9578-31744a99555f","evaluatedAt":1800000000000}}');
INSERT INTO kept_format.actions VALUES ('1 push_686074f7-ede0-400b-aae3-ae7433f7081f', 7, 1, 1, 1800000300000, NULL, true, 'bot', '{"actionId":"push_686074f7-ede0-400b-aae3-ae7433f7081f","actor":{"agentId":"bot","userId":"maria","scopes":[]},"createdAt":1800000000000,"inputDigest":"74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b","purpose":{"kind":"push","taskId":"payroll","reason":"Wire it","impact":"high","onBehalfOf":"maria"},"action":"ask","resource":{"type":"user","id":"maria"},"effects":[]}', '{"bindingDigest":"90ba801185550dc956692b2df676b0c8b76fe876c0f98b897d804c8ecfd010a1","decision":{"kind":"deny","reason":"approval_required","message":"The user whom the agent acts for must agree.","requestable":true,"prerequisites":[{"kind":"consent","prerequisiteId":"approval-1","title":"The user whom the agent acts for must agree.","quorum":1}],"decisionId":"decision_66c41a1f-3cc7-4b12-abfb-e06aba93292d","evaluatedAt":1800000000000},"waitsUntil":1800000300000}');


--
-- Data for Name: audit; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.audit VALUES (1, 1, 1, '\x', '\x4126addb167d62e3f0c11d883f4a7b8988d9d7d0d2554e38b3755f9dd6091502', '\x000001a3185c5000633d63199f46cb9fff010000465b3138300100f3502c22706f6c6963792e6170706c696564222c2275736572222c2261646d696e222c2266696c65222c22736179736f2e79616d6c222c7b226164646564223a7b22636f756e74223a31332c226669727374223a5b226167656e7420626f74222c0c00f40d726f677565222c226c696d6974206461696c79222c226d6f64656c22820066206c617267650f00f92f746f6f6c73222c227265736f7572636520637573746f6d65723a6331222c22726f6c6520656469746f72222c2273657276657220706179222c227475706c2f00f10b23726566756e644067726f75703a737570706f7274236d656d62ea000f300006a5757365723a6d617269612600426d63705f6d00c13a70617923696e766f6b6540e600123af2005275736572203500995d7d2c226368616e672c0116302b019f5d7d2c2272656d6f76210009f03f76657273696f6e223a2232353464343566653331313339323964343938333435616463393661626432353262616136336436373539626637616537333038653132343465653061656664227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 2, 1, '\x4126addb167d62e3f0c11d883f4a7b8988d9d7d0d2554e38b3755f9dd6091502', '\xb8df3724254731f62ccdf9df99a4469dff256681fe395b7e726d4d4656e15dc5', '\x000001a3185c5000b4dfe2d123cacc797b000000465b3138300100f05e2c227475706c65732e6368616e676564222c2275736572222c2261646d696e222c227265766973696f6e222c2232222c7b2264656c65746564223a5b5d2c227772697474656e223a5b2267726f75703a737570706f7274236d656d626572406167656e743a626f74225d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 3, 1, '\xb8df3724254731f62ccdf9df99a4469dff256681fe395b7e726d4d4656e15dc5', '\x4472f1527108f08fe0be4c486c4c92d7edc41a583cd094ecb49c2f8e959941b2', '\x000001a3185c5000e2c203696cd5e0ec9b000000465b3138300100f30f2c22746f6b656e2e697373756564222c2275736572222c2261646d696e221e00020800fb115f63353665383361303130333734393566222c7b22637265617465644174223a58004f6964223a370004f009227375626a656374223a226167656e743a626f74227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 4, 1, '\x4472f1527108f08fe0be4c486c4c92d7edc41a583cd094ecb49c2f8e959941b2', '\x487171830baff5030f887a9419ecbe6c6ac26e606230e39d8803aed46e4cf6a7', '\x000001a3185c50002dbd52bc87c69d7e9b000000465b3138300100f30f2c22746f6b656e2e697373756564222c2275736572222c2261646d696e221e00020800f6135f66643239623865623434336339653737222c7b22637265617465644174223a313857007f302c226964223a370004f009227375626a656374223a226167656e743a626f74227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 5, 1, '\x487171830baff5030f887a9419ecbe6c6ac26e606230e39d8803aed46e4cf6a7', '\xaccac5705bf03bf1192caf33fcc3923f23c1a330fcc91c00313dd67ad5cfdada', '\x000001a3185c50006300f26cfbacb5d5b6000000465b3138300100f3102c22746f6b656e2e7265766f6b6564222c2275736572222c2261646d696e221f00020800f6135f66643239623865623434336339653737222c7b22637265617465644174223a313858007f302c226964223a37000413226f000f360000f0087375626a656374223a226167656e743a626f74227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 6, 1, '\xaccac5705bf03bf1192caf33fcc3923f23c1a330fcc91c00313dd67ad5cfdada', '\xb7b2dd85a1e0d1c111c247f86c087b0a4d8c4c135d3dc2e3a51b8e40d323f6af', '\x000001a3185c5000fda21b9b7acf491662000000465b3138300100f10d2c226b65792e63726561746564222c226167656e74222c22626f74221c00020600f01e5f323738376361623934646335386135643937303930346332222c7b22757365223a22746f6b656e73227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 7, 1, '\xb7b2dd85a1e0d1c111c247f86c087b0a4d8c4c135d3dc2e3a51b8e40d323f6af', '\x77788fc8a7f6aa7b3865100b2e767d125a4479d15745bcb4ed77a21bef823aeb', '\x000001a3185c5000212dc32420de21324b010000465b3138300100f30e2c22746f6b656e2e697373756564222c226167656e74222c22626f74221d00f31e222c226a77745f353362353934333338313336396465663439346565633135222c7b226163746f7273223a5b5d4200434964223a4400f22361756469656e6365223a22736179736f2f6f7267732f64656661756c742f6170692f7631222c22657870697265734174223aa200213336a700f2602c2266726f6d223a5b22746f6b5f63353665383361303130333734393566225d2c226772616e74223a22636c69656e745f63726564656e7469616c73222c2273636f7065223a2264656c65676174652e6f6e5f626568616c662066696c652e72656164222c227375626a656374223abf00123aff00f010757365724964223a6e756c6c2c22776f726b6c6f6164223a6e756c6c7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 8, 1, '\x77788fc8a7f6aa7b3865100b2e767d125a4479d15745bcb4ed77a21bef823aeb', '\xbaf1330373ba1bda687dbc8ad72faa0c785bdae469e44fbab19778e2a56ff57e', '\x000001a3185c500006b274cec45e938b7f000000465b3138300100f3412c22636f6e736f6c652e6c696e6b5f697373756564222c2275736572222c226d61726961222c2273657373696f6e222c2230646661616138656634326162623766222c7b22657870697265734174223a5d0011396200024700e04964223a226d61726961227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 9, 1, '\xbaf1330373ba1bda687dbc8ad72faa0c785bdae469e44fbab19778e2a56ff57e', '\x0fcf63f9cffc02ef92ca92ad11770fd2eb043cfa6199ffd2ea078301517a82d2', '\x000001a3185c500054f629c9e6891e657d000000465b3138300100f13f2c22636f6e736f6c652e7369676e65645f696e222c2275736572222c226d61726961222c2273657373696f6e222c2236376230653735373734623562333833222c7b22657870697265734174223a5b00313433326000024700e04964223a226d61726961227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 10, 1, '\x0fcf63f9cffc02ef92ca92ad11770fd2eb043cfa6199ffd2ea078301517a82d2', '\xa5913938dbd04744c9635c02d121e1969846481d18f29bd047ea7411647fa814', '\x000001a3185c5000c66d55e89cfde8a669000000465b3138300100f04c2c22636f6e74726f6c2e6b696c6c6564222c2275736572222c2261646d696e222c226167656e74222c22726f677565222c7b226167656e744964223a22726f677565222c22726561736f6e223a224974206c6f6f706564227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 11, 1, '\xa5913938dbd04744c9635c02d121e1969846481d18f29bd047ea7411647fa814', '\xd359e67c595c8012a099e73905a018f28bc480f0a7b2de4121011783e504a046', '\x000001a3185c50003785f0577b334099c6010000465b3138300100f8142c2264656c65676174696f6e2e697373756564222c2275736572222c226d61726961222300f831222c22646c675f36383630373261332d616461302d346563392d613332372d643932613731346531656135222c7b2261756469656e6365223a22736179736f226f004f4964223a4e0018f22d226465707468223a302c2265666665637473223a5b227472616e73666572225d2c22657870697265734174223a313830303038363430303030302c22d900051900040200041900c3427955736572223a74727565140061724167656e74a300040601c17265736f75726365547970657c0062637573746f6d7c003373636f1600f635726566756e64225d2c227370656e644c696d6974223a7b22616d6f756e744d696e6f72223a353030302c2263757272656e6379223a22555344227d2c227375626a6563747d0033626f749001048c00606961227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 15, 4, '\xd359e67c595c8012a099e73905a018f28bc480f0a7b2de4121011783e504a046', '\x54ef5f8278c80f66abe6c3ba9bafc490160048490632528817ad0affb3bd6284', '\x000001a3185c50003207d454056e0bbdc35066290d0bbb02437f1fc8b0dcaa2bfbbeab790b02a6d098050000465b3138300100f4122c22616374696f6e2e726571756573746564222c226167656e74222c22626f74222100020900f2355f33663531663861663735663832663335663964383565626537656665656436643137333063663432356662373663353965626434646333666666333936636330222c7b5f00434964223a610041757365720f00f1036d61726961222c2264656c65676174696f6e1700f219646c675f36383630373261332d616461302d346563392d613332372d643932613731346531656135a300f56f696f6e223a22726566756e64222c2262696e64696e67446967657374223a2236323134393032636130623537623938313864383633656537326138343232643237363935353730643166323466663934623163333765366437313561616336222c2265666665637473223a5b227472616e73666572225d2c22696e7075746800ff8c62346363333738323362393237353264323831653162653632626431306136626632363563623732656532646536366231316433646637663962323664396430222c227265736f75726365223a7b226964223a226331222c2274797065223a22637573746f6d6572227d2c227370656e64223a7b22616d6f756e744d696e6f72223a343030302c2263757272656e6379223a22555344227d7d5d0a0202045f64656369640002ac5564656369733802030d00f1255f38363138663131332d626637382d343139332d383264632d316263353836346662653231222c226b696e64223a22616c6c6f777f01011203bf61626c65223a66616c73653c0107af6c656173652d697373754101acb4657870697265734174223a26027136303030302c22e300019003010a00019203ff12653439392d666163302d343938352d613066392d373130303864313663333132223201074f737461726e04adff046578656375746f72223a2262696c6c696e6722280121603132227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 16, 1, '\x54ef5f8278c80f66abe6c3ba9bafc490160048490632528817ad0affb3bd6284', '\xd3dbcfaf3e16a1c014d4f87ac6f00bf66442877daed47e045ae635ee91537d79', '\x000001a3185c5000f46a9b5b5a625a1551020000465b3138300100f4122c22616374696f6e2e636f6d706c65746564222c226167656e74222c22626f74222100020900f2355f33663531663861663735663832663335663964383565626537656665656436643137333063663432356662373663353965626434646333666666333936636330222c7b5f00434964223a610041757365720f00f1036d61726961222c2264656c65676174696f6e1700f123646c675f36383630373261332d616461302d346563392d613332372d643932613731346531656135222c2272656365697074370041726370743800f211346438312d616635382d346633632d613162322d376266303265383133623338db00046e000fe6003361226c656173658800010a00018900f139653439392d666163302d343938352d613066392d373130303864313663333132222c226578656375746f72223a2262696c6c696e67222c22737461747573223a2273756363656564a501bb737461727465644174223ad20105cb010f1c0000f044726573756c74446967657374223a2266303661333666393537653661303065663330633266623536616436326465343565313365636136393637306239326266386632623131343461633735643533227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 18, 2, '\xd3dbcfaf3e16a1c014d4f87ac6f00bf66442877daed47e045ae635ee91537d79', '\xe30ab7a46a4eae166d062cd69465866f9cf25e6645221f0882854d7bacae98d0', '\x000001a3185c5000a53a58a6fc2fff6bb29852c72a831f79e4020000465b3138300100f4122c22616374696f6e2e726571756573746564222c226167656e74222c22626f74222100020900f2355f36316134363137393066383362396133313131616632656333333161366632383562393030663037376366626164373238383464613563316238376230383964222c7b5f004a4964223a6100f56b3a22726566756e64222c2262696e64696e67446967657374223a2261303963643866643737363130393134343436636631623939633836626435663064316164393066626538646663383261626431326631633434316238386136222c2265666665637473223a5b227472616e73666572225d2c22696e7075746800ff8c38303837336331323461626431363532633734353535353733323033316663306633353261633938386532346233373835623335363330623839393234366439222c227265736f75726365223a7b226964223a226331222c2274797065223a22637573746f6d6572227d2c227370656e64223a7b22616d6f756e744d696e6f72223a363030302c2263757272656e6379223a22555344227d7d5d0ab701045f6465636964b50161816465636973696f6ec801040d00f13f5f36383163666332632d633839642d343864302d623965642d333139353737366434353963222c226b696e64223a2264656e79222c22726561736f6e223a22617070726f76616c5f726571756972d700039802f01f61626c65223a747275652c226d65746164617461223a7b2272756c6573223a5b22606c6172676560225d7d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 21, 3, '\xe30ab7a46a4eae166d062cd69465866f9cf25e6645221f0882854d7bacae98d0', '\xfad95e6a9f578dd54fb29f378b1ccde94c143e0c71d47eaf10f800db4cf6aa0c', '\x000001a3185c50007bc803f7e36e59563601c75872ffdd832d07bfd17cf8320eff020000465b3138300100f40f2c22616374696f6e2e766f746564222c2275736572222c226d61726961221e00020900ffa75f36316134363137393066383362396133313131616632656333333161366632383562393030663037376366626164373238383464613563316238376230383964222c7b226167656e744964223a22626f74222c2262696e64696e67446967657374223a2261303963643866643737363130393134343436636631623939633836626435663064316164393066626538646663383261626431326631633434316238386136222c22756e74696c223a6e756c6c7d5d0af000046f617070726f76f30062027b0021616c0601f41c6170725f36383630396434302d306663312d346535622d613962322d326538366236353463663461222c22b30073556e74696c223ad8001139cd01b32c22766f74657273223a5bbc011f5dfc00075f6465636964fb0062816465636973696f6efb00040d00f05e5f33363131373637332d373036362d343337342d623362372d383730623736303632626134222c226b696e64223a22616c6c6f77222c227265717565737461626c65223a66616c73652c226d65746164617461223a7b2272756c6573223a5b22606c6172676560225d7d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 23, 2, '\xfad95e6a9f578dd54fb29f378b1ccde94c143e0c71d47eaf10f800db4cf6aa0c', '\x915d5c696eeeca56d4109d38f4e8d5f81a5e9f2d109a010c30fe0c7ff0f46552', '\x000001a3185c500053924fbdb93369c86e0a644b8d24ec48e4020000465b3138300100f4122c22616374696f6e2e726571756573746564222c226167656e74222c22626f74222100020900f2355f61633761616564613731396162323262653732663239323362346662656661346435306635663063306632323164313733313564396431653434333330326166222c7b5f004a4964223a6100f56b3a22726566756e64222c2262696e64696e67446967657374223a2231393335323531343062306130303831383163383662333461396464616330656362666338666361663837393237323332313938653663623864396366313261222c2265666665637473223a5b227472616e73666572225d2c22696e7075746800ff8c37313137353035613535326339373962303432376239393838646664623235363561303062333437646663646233333933643136363163613366333062313034222c227265736f75726365223a7b226964223a226331222c2274797065223a22637573746f6d6572227d2c227370656e64223a7b22616d6f756e744d696e6f72223a373030302c2263757272656e6379223a22555344227d7d5d0ab701045f6465636964b50161816465636973696f6ec801040d00f13f5f38356230396538342d356639362d343233392d616361312d373366336330643862643431222c226b696e64223a2264656e79222c22726561736f6e223a22617070726f76616c5f726571756972d700039802f01f61626c65223a747275652c226d65746164617461223a7b2272756c6573223a5b22606c6172676560225d7d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 24, 1, '\x915d5c696eeeca56d4109d38f4e8d5f81a5e9f2d109a010c30fe0c7ff0f46552', '\x15d3e2f44f33a946e9b7eac0674b8722ba7a45dfbd9ffca4cba50c9b9c01dd3b', '\x000001a3185c50003ef831743a8bdd7dcc000000465b3138300100f4122c22616374696f6e2e72656a6563746564222c2275736572222c226d61726961222100020900f2465f61633761616564613731396162323262653732663239323362346662656661346435306635663063306632323164313733313564396431653434333330326166222c7b226167656e744964223a22626f74222c227b0031696f6e1400f01d72656a5f36383630636335382d373865392d346363312d613638632d366232393763313233616265227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 26, 2, '\x15d3e2f44f33a946e9b7eac0674b8722ba7a45dfbd9ffca4cba50c9b9c01dd3b', '\x1e70bf61b50457de35f0e1911de9ad5d9df427b7e565834a5d79618eca9a47b0', '\x000001a3185c5000a3f6a46cda2f69c7591a19660af6fdaec5020000465b3138300100f4122c22616374696f6e2e726571756573746564222c226167656e74222c22626f74222100020900f2355f64663639363339343631333938356632396262646637376562313162373436343663363562333864313837333137623430653461663637386365623966613161222c7b5f004a4964223a6100f5673a22696e766f6b65222c2262696e64696e67446967657374223a2230326136356166666232313733313034636565376239356634623864343031616337356264646564386134643939613066303332393339633539353935636663222c2265666665637473223a5b2272656164225d2c22696e7075746400ff7137343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c227265736f75726365223a7b226964223a227061792f6c6f6f6b222c2274797065223a226d63705f746f6f6c227d2c227370656e64223a6e756c6c7d5d0a9801045f6465636964960161816465636973696f6ea901040d00f13f5f32333632346563302d633032622d343439372d386533372d363164666137353630303563222c226b696e64223a2264656e79222c22726561736f6e223a22617070726f76616c5f726571756972d700037902f01f61626c65223a747275652c226d65746164617461223a7b2272756c6573223a5b2260746f6f6c7360225d7d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 27, 1, '\x1e70bf61b50457de35f0e1911de9ad5d9df427b7e565834a5d79618eca9a47b0', '\x2d8e19a682dc0e52181cb60e202aa0615ab9e294545e2a516ae89f923efdc9b7', '\x000001a3185c5000b5e7f85d1c3b26ab9a000000465b3138300100f07d2c226d63702e746f6f6c735f70696e6e6564222c226167656e74222c22626f74222c226d63705f736572766572222c22706179222c7b22746f6f6c73223a7b226c6f6f6b223a2239396162316565333039643461663065623433326439613234316234386535636363373537346563616234343733626230323033383235643264393266396431227d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 28, 1, '\x2d8e19a682dc0e52181cb60e202aa0615ab9e294545e2a516ae89f923efdc9b7', '\x0874c938bc1bff8546a6eb7966c5cf68c3138ce7dcea16d457a29147dbf226ed', '\x000001a3185c50009d6f2d3a9489ebb79c000000465b3138300100f07f2c226d63702e746f6f6c735f7769746868656c64222c226167656e74222c22626f74222c226d63705f736572766572222c22706179222c7b22746f6f6c73223a7b226c6f6f6b223a2239336366626566326334363561313231303838383836636366656361313738303234653839346135616438316432363236356535383162376338633836386431227d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 34, 2, '\xe09c36daead2d4a6c5be0ae6ca06c618a6b95011834406e5eb4cf76100d70ea9', '\x33a6686926f19a1260f9a7575298124abb366e2814831d4121991eddc5d29a7a', '\x000001a3185c50000bd2ff079c35d5f82385932f0fd0302fe6010000465b3138300100f6142c22617070726f76616c2e726571756573746564222c226167656e74222c22626f74222300f220222c22707573685f36383630373466372d656465302d343030622d616165332d616537343333663730383166222c7b4600434964223a480041757365720f00ff4d6d61726961222c2262696e64696e67446967657374223a2239306261383031313835353530646339353636393262326466363736623063386237366665383736633066393862383937643830346338656366643031306131227d5d0ae000065f6465636964de0059816465636973696f6ef300040d00f52f5f36366334316131662d336363372d346231322d616266622d653036616261393332393264222c226b696e64223a2264656e79222c22726561736f6e223a8b01715f726571756972cf0003b901d061626c65223a747275657d5d0a');
INSERT INTO kept_format.audit VALUES (1, 29, 1, '\x0874c938bc1bff8546a6eb7966c5cf68c3138ce7dcea16d457a29147dbf226ed', '\xef1427e9f741e511221b4fc3e386358f7cb19e820ae59af89f46e0486544e9c2', '\x000001a3185c5000a23eea549fd8fbb2c2000000465b3138300100f11b2c226a69742e7461736b5f63726561746564222c226167656e74222c22626f74222c227461736b222c222400f21836383630396532642d353137372d346464312d386663392d383032366464633962343761222c7b4200434964223a440071706172656e745f4400836964223a6e756c6c5300416964223a64000f5d0010603761227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 32, 3, '\xef1427e9f741e511221b4fc3e386358f7cb19e820ae59af89f46e0486544e9c2', '\xe09c36daead2d4a6c5be0ae6ca06c618a6b95011834406e5eb4cf76100d70ea9', '\x000001a3185c5000405d4d28f606b4a1f227625ff12945f2152f37388f0e0bc55f040000465b3138300100f41f2c226a69742e7065726d697373696f6e5f726571756573746564222c226167656e74222c22626f74222c226a69741e00030e00f21836383630616339342d373138312d346563302d396163352d306331386432333735626263222c7b4800434964223a4a00036400515f6964223a57000f49001352227461736b3500010a00f32636383630396532642d353137372d346464312d386663392d383032366464633962343761222c227269736b5f73636f7265223a31301000f2126c6576656c223a226c6f77222c227064705f636f6e73756c746564223a747275651500ff406465636973696f6e223a226e6f6e65222c22616374696f6e73223a5b2272656164225d2c226964656e746966696572223a2261222c2274746c223a3630302c2274797065223a2266696c65227d5d0a7c01015f64656369646f01ff07048101013e02040d00f2225f31386161653637632d343536312d343365312d393537382d333137343461393935353566222c226b696e64223a22616ce601037702bf61626c65223a66616c7365930104070f036f617070726f769f01ff07f0036175746f6d61746963223a747275657d5d0a');


--
-- Data for Name: changes; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.changes VALUES (1, 0, 0, '[{"put":{"key":"versions","body":"[\"254d45fe3113929d498345adc96abd252baa63d6759bf7ae7308e1244ee0aefd\"]","from_file":false}},{"put":{"key":"agent bot","body":"{\"id\":\"bot\",\"capabilities\":[\"delegate.on_behalf\",\"file.read\"]}","from_file":true}},{"put":{"key":"agent rogue","body":"{\"id\":\"rogue\"}","from_file":true}},{"put":{"key":"limit daily","body":"{\"name\":\"daily\",\"action\":\"refund\",\"per\":\"agent\",\"window\":\"24h\",\"spend\":{\"amountMinor\":10000,\"currency\":\"USD\"}}","from_file":true}},{"put":{"key":"model","body":"model\n  schema 1.1\n\ntype group\n  relations\n    define member: [user, agent]\n\ntype customer\n  relations\n    define refund: [user, group#member]\n","from_file":true}},{"put":{"key":"origin","body":"{\"file\":\"sayso.yaml\",\"lines\":{\"large\":17,\"tools\":18}}","from_file":true}},{"put":{"key":"policy large","body":"{\"name\":\"large\",\"effect\":\"require_approval\",\"action\":\"refund\",\"when\":\"input.amount > 5000\",\"approvers\":\"user:maria\"}","from_file":true}},{"put":{"key":"policy tools","body":"{\"name\":\"tools\",\"effect\":\"require_approval\",\"resource_type\":\"mcp_tool\"}","from_file":true}},{"put":{"key":"resource customer:c1","body":"{\"type\":\"customer\",\"id\":\"c1\",\"attributes\":{\"tier\":2}}","from_file":true}},{"put":{"key":"role editor","body":"{\"name\":\"editor\",\"permissions\":[\"document.*\"]}","from_file":true}},{"put":{"key":"server pay","body":"{\"hold\":\"30s\",\"tools\":{\"look\":{\"effects\":[\"read\"]}}}","from_file":true}},{"put":{"key":"tuple customer:c1#refund@group:support#member","body":"","from_file":true}},{"put":{"key":"tuple customer:c1#refund@user:maria","body":"","from_file":true}},{"put":{"key":"tuple mcp_server:pay#invoke@agent:bot","body":"","from_file":true}},{"put":{"key":"user maria","body":"{\"id\":\"maria\",\"email\":\"maria@example.com\",\"roles\":[\"editor\"],\"attributes\":{\"team\":\"café\"}}","from_file":true}},{"put":{"key":"entry agent bot","body":"{\"number\":1,\"createdAt\":1800000000000,\"updatedAt\":1800000000000,\"fromFile\":true}","from_file":false}},{"put":{"key":"entry agent rogue","body":"{\"number\":2,\"createdAt\":1800000000000,\"updatedAt\":1800000000000,\"fromFile\":true}","from_file":false}},{"put":{"key":"entry policy large","body":"{\"number\":3,\"createdAt\":1800000000000,\"updatedAt\":1800000000000,\"fromFile\":true}","from_file":false}},{"put":{"key":"entry policy tools","body":"{\"number\":4,\"createdAt\":1800000000000,\"updatedAt\":1800000000000,\"fromFile\":true}","from_file":false}},{"put":{"key":"entry last","body":"{\"number\":4,\"createdAt\":0,\"updatedAt\":0,\"fromFile\":false}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 1, 3994682277941616457, '[{"put":{"key":"tuple group:support#member@agent:bot","body":"","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 2, 1123452873587636560, '[{"put":{"key":"token tok_c56e83a01037495f","body":"{\"digest\":\"a77e0c4cda283ce0bdff6ea1a238f6605a1eff0c88d5b87cd1bc5d731800bdf4\",\"id\":\"tok_c56e83a01037495f\",\"subject\":\"agent:bot\",\"createdAt\":1800000000000}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 3, 4055152692963756405, '[{"put":{"key":"token tok_fd29b8eb443c9e77","body":"{\"digest\":\"4ed2b6eb4b388d465e98d1941e8430ea92cadbdb3377f4c1159e35483dee164a\",\"id\":\"tok_fd29b8eb443c9e77\",\"subject\":\"agent:bot\",\"createdAt\":1800000000000}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 4, 3903491235552411776, '[{"put":{"key":"token tok_fd29b8eb443c9e77","body":"{\"digest\":\"4ed2b6eb4b388d465e98d1941e8430ea92cadbdb3377f4c1159e35483dee164a\",\"id\":\"tok_fd29b8eb443c9e77\",\"subject\":\"agent:bot\",\"createdAt\":1800000000000,\"revokedAt\":1800000000000}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 5, 618941610675875837, '[{"put":{"key":"signing key_2787cab94dc58a5d970904c2","body":"{\"id\":\"key_2787cab94dc58a5d970904c2\",\"use\":\"tokens\",\"secret\":\"308187020100301306072a8648ce3d020106082a8648ce3d030107046d306b0201010420d8833a76bb99e546656641982f84bd7dafcc52ed59be1350867a88641dda638ca144034200042bb1f6b8c1883f8e91ee94ad0de018862d90c142257d60c184c4ac64beb63763d8c843a04d107c87b8695eee9ecf9cc5d1ce91b4f5ae6e9c62dfb790e9094632\"}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 6, 2837840528542664755, '[{"put":{"key":"session 0dfaaa8ef42abb7f3b47b7670fb8808a27a808779e41cedd9b1ff40ef23c3765","body":"{\"digest\":\"0dfaaa8ef42abb7f3b47b7670fb8808a27a808779e41cedd9b1ff40ef23c3765\",\"user\":\"maria\",\"isLink\":true,\"expiresAt\":1800000900000,\"scopes\":[],\"token\":null}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 7, 3696003508384255170, '[{"put":{"key":"session 67b0e75774b5b3836b870717ccb665df1288011c1bc496fa0e8512a61634e847","body":"{\"digest\":\"67b0e75774b5b3836b870717ccb665df1288011c1bc496fa0e8512a61634e847\",\"user\":\"maria\",\"isLink\":false,\"expiresAt\":1800043200000,\"scopes\":[],\"token\":null}","from_file":false}},{"remove":{"key":"session 0dfaaa8ef42abb7f3b47b7670fb8808a27a808779e41cedd9b1ff40ef23c3765","body":"{\"digest\":\"0dfaaa8ef42abb7f3b47b7670fb8808a27a808779e41cedd9b1ff40ef23c3765\",\"user\":\"maria\",\"isLink\":true,\"expiresAt\":1800000900000,\"scopes\":[],\"token\":null}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 8, 24750023479827816, '[{"put":{"key":"kill rogue","body":"{\"agentId\":\"rogue\",\"activatedAt\":1800000000000,\"activatedBy\":\"admin\",\"reason\":\"It looped\"}","from_file":false}},{"put":{"key":"revoked agent:rogue","body":"{\"name\":\"agent:rogue\",\"stamp\":2961492717,\"until\":1800086400000}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 9, 4110204645654545707, '[{"put":{"key":"grant dlg_686072a3-ada0-4ec9-a327-d92a714e1ea5","body":"{\"delegationId\":\"dlg_686072a3-ada0-4ec9-a327-d92a714e1ea5\",\"audience\":\"sayso\",\"issuerAgentId\":\"maria\",\"issuedByUser\":true,\"subjectAgentId\":\"bot\",\"userId\":\"maria\",\"scopes\":[\"refund\"],\"effects\":[\"transfer\"],\"resourceTypes\":[\"customer\"],\"spendLimit\":{\"amountMinor\":5000,\"currency\":\"USD\"},\"expiresAt\":1800086400000,\"issuedAt\":1800000000000,\"depth\":0}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 10, 531814751023128708, '[{"put":{"key":"tool pay/look","body":"{\"server\":\"pay\",\"tool\":\"look\",\"pinned\":{\"digest\":\"99ab1ee309d4af0eb432d9a241b48e5ccc7574ecab4473bb0203825d2d92f9d1\",\"definition\":{\"description\":\"Looks\",\"name\":\"look\"},\"seenAt\":1800000000000,\"seenBy\":\"agent:bot\"}}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 11, 3184465059397203697, '[{"put":{"key":"tool pay/look","body":"{\"server\":\"pay\",\"tool\":\"look\",\"pinned\":{\"digest\":\"99ab1ee309d4af0eb432d9a241b48e5ccc7574ecab4473bb0203825d2d92f9d1\",\"definition\":{\"description\":\"Looks\",\"name\":\"look\"},\"seenAt\":1800000000000,\"seenBy\":\"agent:bot\"},\"offered\":{\"digest\":\"93cfbef2c465a121088886ccfeca178024e894a5ad81d26265e581b7c8c868d1\",\"definition\":{\"description\":\"Looks, and more\",\"name\":\"look\"},\"seenAt\":1800000000000,\"seenBy\":\"agent:bot\"}}","from_file":false}}]');


--
-- Data for Name: charges; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.charges VALUES ('1 act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0@1800000000000 grant dlg_686072a3-ada0-4ec9-a327-d92a714e1ea5', '1 grant dlg_686072a3-ada0-4ec9-a327-d92a714e1ea5', 4000, 9223372036854775807);
INSERT INTO kept_format.charges VALUES ('1 act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0@1800000000000 limit USD 9 agent:bot daily', '1 limit USD 9 agent:bot daily', 4000, 1800086400000);
INSERT INTO kept_format.charges VALUES ('1 act_df696394613985f29bbdf77eb11b74646c65b38d187317b40e4af678ceb9fa1a@1800000000000 waiting agent:bot', '1 waiting agent:bot', 1, 1800086400000);
INSERT INTO kept_format.charges VALUES ('1 jit_6860ac94-7181-4ec0-9ac5-0c18d2375bbc@1800000000000 task requests task_68609e2d-5177-4dd1-8fc9-8026ddc9b47a', '1 task requests task_68609e2d-5177-4dd1-8fc9-8026ddc9b47a', 1, 1800007200000);
INSERT INTO kept_format.charges VALUES ('1 push_686074f7-ede0-400b-aae3-ae7433f7081f@1800000000000 waiting agent:bot', '1 waiting agent:bot', 1, 1800000300000);


--
-- Data for Name: counts; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.counts VALUES (1, 'actions', 1800000000000, 2, 4, 0, 1, 1);
INSERT INTO kept_format.counts VALUES (1, 'agent bot', 1800000000000, 2, 4, 0, 1, 1);


--
-- Data for Name: facts; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.facts VALUES (1, 'versions', '["254d45fe3113929d498345adc96abd252baa63d6759bf7ae7308e1244ee0aefd"]', false);
INSERT INTO kept_format.facts VALUES (1, 'agent bot', '{"id":"bot","capabilities":["delegate.on_behalf","file.read"]}', true);
INSERT INTO kept_format.facts VALUES (1, 'agent rogue', '{"id":"rogue"}', true);
INSERT INTO kept_format.facts VALUES (1, 'limit daily', '{"name":"daily","action":"refund","per":"agent","window":"24h","spend":{"amountMinor":10000,"currency":"USD"}}', true);
INSERT INTO kept_format.facts VALUES (1, 'model', 'model
  schema 1.1

type group
  relations
    define member: [user, agent]

type customer
  relations
    define refund: [user, group#member]
', true);
INSERT INTO kept_format.facts VALUES (1, 'origin', '{"file":"sayso.yaml","lines":{"large":17,"tools":18}}', true);
INSERT INTO kept_format.facts VALUES (1, 'policy large', '{"name":"large","effect":"require_approval","action":"refund","when":"input.amount > 5000","approvers":"user:maria"}', true);
INSERT INTO kept_format.facts VALUES (1, 'policy tools', '{"name":"tools","effect":"require_approval","resource_type":"mcp_tool"}', true);
INSERT INTO kept_format.facts VALUES (1, 'resource customer:c1', '{"type":"customer","id":"c1","attributes":{"tier":2}}', true);
INSERT INTO kept_format.facts VALUES (1, 'role editor', '{"name":"editor","permissions":["document.*"]}', true);
INSERT INTO kept_format.facts VALUES (1, 'server pay', '{"hold":"30s","tools":{"look":{"effects":["read"]}}}', true);
INSERT INTO kept_format.facts VALUES (1, 'tuple customer:c1#refund@group:support#member', '', true);
INSERT INTO kept_format.facts VALUES (1, 'tuple customer:c1#refund@user:maria', '', true);
INSERT INTO kept_format.facts VALUES (1, 'tuple mcp_server:pay#invoke@agent:bot', '', true);
INSERT INTO kept_format.facts VALUES (1, 'user maria', '{"id":"maria","email":"maria@example.com","roles":["editor"],"attributes":{"team":"café"}}', true);
INSERT INTO kept_format.facts VALUES (1, 'entry agent bot', '{"number":1,"createdAt":1800000000000,"updatedAt":1800000000000,"fromFile":true}', false);
INSERT INTO kept_format.facts VALUES (1, 'entry agent rogue', '{"number":2,"createdAt":1800000000000,"updatedAt":1800000000000,"fromFile":true}', false);
INSERT INTO kept_format.facts VALUES (1, 'entry policy large', '{"number":3,"createdAt":1800000000000,"updatedAt":1800000000000,"fromFile":true}', false);
INSERT INTO kept_format.facts VALUES (1, 'entry policy tools', '{"number":4,"createdAt":1800000000000,"updatedAt":1800000000000,"fromFile":true}', false);
INSERT INTO kept_format.facts VALUES (1, 'entry last', '{"number":4,"createdAt":0,"updatedAt":0,"fromFile":false}', false);
INSERT INTO kept_format.facts VALUES (1, 'tuple group:support#member@agent:bot', '', false);
INSERT INTO kept_format.facts VALUES (1, 'token tok_c56e83a01037495f', '{"digest":"a77e0c4cda283ce0bdff6ea1a238f6605a1eff0c88d5b87cd1bc5d731800bdf4","id":"tok_c56e83a01037495f","subject":"agent:bot","createdAt":1800000000000}', false);
INSERT INTO kept_format.facts VALUES (1, 'token tok_fd29b8eb443c9e77', '{"digest":"4ed2b6eb4b388d465e98d1941e8430ea92cadbdb3377f4c1159e35483dee164a","id":"tok_fd29b8eb443c9e77","subject":"agent:bot","createdAt":1800000000000,"revokedAt":1800000000000}', false);
INSERT INTO kept_format.facts VALUES (1, 'signing key_2787cab94dc58a5d970904c2', '{"id":"key_2787cab94dc58a5d970904c2","use":"tokens","secret":"308187020100301306072a8648ce3d020106082a8648ce3d030107046d306b0201010420d8833a76bb99e546656641982f84bd7dafcc52ed59be1350867a88641dda638ca144034200042bb1f6b8c1883f8e91ee94ad0de018862d90c142257d60c184c4ac64beb63763d8c843a04d107c87b8695eee9ecf9cc5d1ce91b4f5ae6e9c62dfb790e9094632"}', false);
INSERT INTO kept_format.facts VALUES (1, 'session 67b0e75774b5b3836b870717ccb665df1288011c1bc496fa0e8512a61634e847', '{"digest":"67b0e75774b5b3836b870717ccb665df1288011c1bc496fa0e8512a61634e847","user":"maria","isLink":false,"expiresAt":1800043200000,"scopes":[],"token":null}', false);
INSERT INTO kept_format.facts VALUES (1, 'kill rogue', '{"agentId":"rogue","activatedAt":1800000000000,"activatedBy":"admin","reason":"It looped"}', false);
INSERT INTO kept_format.facts VALUES (1, 'revoked agent:rogue', '{"name":"agent:rogue","stamp":2961492717,"until":1800086400000}', false);
INSERT INTO kept_format.facts VALUES (1, 'grant dlg_686072a3-ada0-4ec9-a327-d92a714e1ea5', '{"delegationId":"dlg_686072a3-ada0-4ec9-a327-d92a714e1ea5","audience":"sayso","issuerAgentId":"maria","issuedByUser":true,"subjectAgentId":"bot","userId":"maria","scopes":["refund"],"effects":["transfer"],"resourceTypes":["customer"],"spendLimit":{"amountMinor":5000,"currency":"USD"},"expiresAt":1800086400000,"issuedAt":1800000000000,"depth":0}', false);
INSERT INTO kept_format.facts VALUES (1, 'tool pay/look', '{"server":"pay","tool":"look","pinned":{"digest":"99ab1ee309d4af0eb432d9a241b48e5ccc7574ecab4473bb0203825d2d92f9d1","definition":{"description":"Looks","name":"look"},"seenAt":1800000000000,"seenBy":"agent:bot"},"offered":{"digest":"93cfbef2c465a121088886ccfeca178024e894a5ad81d26265e581b7c8c868d1","definition":{"description":"Looks, and more","name":"look"},"seenAt":1800000000000,"seenBy":"agent:bot"}}', false);


--
-- Data for Name: leases; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.leases VALUES ('1 lease_6860e499-fac0-4985-a0f9-71008d16c312', '1 act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0');
INSERT INTO kept_format.leases VALUES ('1 call_8bf1ebc22cf62ac2dd089e8afc69a1902c2cac71751b588654bb6b9ddaced1fc', '1 act_df696394613985f29bbdf77eb11b74646c65b38d187317b40e4af678ceb9fa1a');


--
-- Data for Name: migrations; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.migrations VALUES (1);


--
-- Data for Name: nodes; Type: TABLE DATA; Schema: kept_format; Owner: -
--



--
-- Data for Name: nonces; Type: TABLE DATA; Schema: kept_format; Owner: -
--



--
-- Data for Name: organizations; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.organizations VALUES (1, 'default', 12, 361524410448363014, 34, '\x33a6686926f19a1260f9a7575298124abb366e2814831d4121991eddc5d29a7a');


--
-- Data for Name: totals; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.totals VALUES ('1 grant dlg_686072a3-ada0-4ec9-a327-d92a714e1ea5', 1, 4000);
INSERT INTO kept_format.totals VALUES ('1 limit USD 9 agent:bot daily', 1, 4000);
INSERT INTO kept_format.totals VALUES ('1 task requests task_68609e2d-5177-4dd1-8fc9-8026ddc9b47a', 1, 1);
INSERT INTO kept_format.totals VALUES ('1 waiting agent:bot', 1, 2);


--
-- Name: actions_sequence_seq; Type: SEQUENCE SET; Schema: kept_format; Owner: -
--

SELECT pg_catalog.setval('kept_format.actions_sequence_seq', 7, true);


--
-- Name: organizations_number_seq; Type: SEQUENCE SET; Schema: kept_format; Owner: -
--

SELECT pg_catalog.setval('kept_format.organizations_number_seq', 1, true);


--
-- Name: actions actions_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.actions
    ADD CONSTRAINT actions_pkey PRIMARY KEY (key);


--
-- Name: audit audit_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (org, last);


--
-- Name: changes changes_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (org, revision);


--
-- Name: charges charges_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.charges
    ADD CONSTRAINT charges_pkey PRIMARY KEY (id);


--
-- Name: counts counts_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.counts
    ADD CONSTRAINT counts_pkey PRIMARY KEY (org, key, hour);


--
-- Name: facts facts_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (org, key);


--
-- Name: leases leases_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (key);


--
-- Name: migrations migrations_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);


--
-- Name: nodes nodes_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (node);


--
-- Name: nonces nonces_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.nonces
    ADD CONSTRAINT nonces_pkey PRIMARY KEY (org, digest);


--
-- Name: organizations organizations_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.organizations
    ADD CONSTRAINT organizations_pkey PRIMARY KEY (number);


--
-- Name: organizations organizations_slug_key; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.organizations
    ADD CONSTRAINT organizations_slug_key UNIQUE (slug);


--
-- Name: totals totals_pkey; Type: CONSTRAINT; Schema: kept_format; Owner: -
--

ALTER TABLE ONLY kept_format.totals
    ADD CONSTRAINT totals_pkey PRIMARY KEY (key);


--
-- Name: actions_by_agent; Type: INDEX; Schema: kept_format; Owner: -
--

CREATE INDEX actions_by_agent ON kept_format.actions USING btree (org, agent, sequence);


--
-- Name: actions_by_org; Type: INDEX; Schema: kept_format; Owner: -
--

CREATE INDEX actions_by_org ON kept_format.actions USING btree (org, sequence);


--
-- Name: charges_by_time; Type: INDEX; Schema: kept_format; Owner: -
--

CREATE INDEX charges_by_time ON kept_format.charges USING btree (key, frees_at);


--
-- Name: inbox; Type: INDEX; Schema: kept_format; Owner: -
--

CREATE INDEX inbox ON kept_format.actions USING btree (org, waits_until, sequence) WHERE (waits_until IS NOT NULL);


--
-- Name: leases_by_action; Type: INDEX; Schema: kept_format; Owner: -
--

CREATE INDEX leases_by_action ON kept_format.leases USING btree (action);


--
-- Name: open_actions; Type: INDEX; Schema: kept_format; Owner: -
--

CREATE INDEX open_actions ON kept_format.actions USING btree (org, sequence) WHERE is_open;


--
-- Name: outbox; Type: INDEX; Schema: kept_format; Owner: -
--

CREATE INDEX outbox ON kept_format.actions USING btree (org, notice_due) WHERE (notice_due IS NOT NULL);


--
-- PostgreSQL database dump complete
--


