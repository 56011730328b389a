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
-- Name: append_audit(bigint, bigint, bigint, bytea); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.append_audit(of_org bigint, assumed bigint, entries bigint, block bytea) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    durable text := "kept_format".be_durable();
    made record;
BEGIN
    UPDATE "kept_format".organizations
    SET audited = audited + entries, previous = link,
        link = sha256(link || int8send(audited + entries) || int8send(entries) || block)
    WHERE number = of_org AND stamp = coalesce(assumed, stamp) AND entries > 0
    RETURNING audited, previous, link INTO made;
    IF NOT FOUND THEN
        RETURN "kept_format".begin_write(of_org, assumed) AND entries = 0;
    END IF;
    INSERT INTO "kept_format".audit (org, last, count, previous, link, body)
    VALUES (of_org, made.audited, entries, made.previous, made.link, block);
    RETURN true;
END $$;


--
-- Name: be_durable(); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.be_durable() RETURNS text
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN set_config('lock_timeout', '10s', true)
        || CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
           THEN set_config('synchronous_commit', 'on', true) END;
END $$;


--
-- Name: begin_write(bigint, bigint); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.begin_write(of_org bigint, assumed bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    durable text := "kept_format".be_durable();
    present bigint;
BEGIN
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
    PERFORM "kept_format".append_audit(of_org, NULL, entries, block);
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
    PERFORM "kept_format".append_audit(of_org, NULL, entries, block);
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
    PERFORM "kept_format".append_audit(of_org, NULL, entries, block);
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
    PERFORM "kept_format".append_audit(of_org, NULL, entries, block);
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
    unfit bigint[] := '{}';
    created integer := cardinality(array_positions(versions, 0));
    moved integer := 0;
BEGIN
    IF NOT "kept_format".append_audit(of_org, assumed, entries, block) THEN
        RETURN NULL;
    END IF;
    IF cardinality(places) > 0 THEN
        unfit := "kept_format".charge(of_org, moment, places, charge_ids, total_keys, amounts, frees, caps);
        IF cardinality(unfit) > 0 THEN
            RAISE check_violation;
        END IF;
    END IF;
    IF created > 0 THEN
        INSERT INTO "kept_format".actions (key, org, version, waits_until, agent, action, progress, is_open, notice_due)
        SELECT s.key, of_org, 1, s.wait, s.agent, s.body, s.progress, s.is_open, s.due
        FROM (
            SELECT unnest(keys), unnest(versions), unnest(waits), unnest(agents), unnest(bodies),
                   unnest(progresses), unnest(opens), unnest(dues)
        ) AS s (key, version, wait, agent, body, progress, is_open, due)
        WHERE s.version = 0;
    END IF;
    IF created < cardinality(keys) THEN
        UPDATE "kept_format".actions a
        SET version = s.version + 1, waits_until = s.wait, progress = s.progress, is_open = s.is_open, notice_due = s.due
        FROM (SELECT unnest(keys), unnest(versions), unnest(waits), unnest(progresses), unnest(opens), unnest(dues))
            AS s (key, version, wait, progress, is_open, due)
        WHERE s.version > 0 AND a.key = s.key AND a.version = s.version;
        GET DIAGNOSTICS moved = ROW_COUNT;
    END IF;
    IF created + moved < cardinality(keys) THEN
        RAISE check_violation;
    END IF;
    IF '' <> ANY (lease_keys) THEN
        INSERT INTO "kept_format".leases (key, action)
        SELECT s.lease, s.key FROM (SELECT unnest(lease_keys), unnest(keys)) AS s (lease, key) WHERE s.lease <> ''
        ON CONFLICT (key) DO UPDATE SET action = excluded.action;
    END IF;
    IF cardinality(awaited) > 0 THEN
        PERFORM pg_notify('"kept_format"', key) FROM unnest(awaited) AS key;
    END IF;
    RETURN unfit;
-- Conflicts are rare, so they are looked for only once one has undone all of the above.
EXCEPTION WHEN check_violation OR unique_violation THEN
    unfit := unfit || ARRAY(
        SELECT s.place FROM unnest(keys, versions) WITH ORDINALITY AS s (key, version, place)
        WHERE s.version <> coalesce((SELECT a.version FROM "kept_format".actions a WHERE a.key = s.key), 0)
    );
    IF cardinality(unfit) = 0 THEN
        RAISE;
    END IF;
    RETURN unfit;
END $$;


--
-- Name: is_primary(); Type: FUNCTION; Schema: kept_format; Owner: -
--

CREATE FUNCTION kept_format.is_primary() RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE 'a connection reached a standby, and not the primary';
    END IF;
    RETURN true;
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
ALTER TABLE ONLY kept_format.facts ALTER COLUMN body SET STORAGE EXTERNAL;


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
    previous bytea DEFAULT '\x'::bytea NOT NULL,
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

INSERT INTO kept_format.actions VALUES ('1 act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0', 1, 1, 2, NULL, NULL, false, 'bot', '{"actionId":"act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0","actor":{"agentId":"bot","userId":"maria","scopes":[],"delegationId":"dlg_3a0dd010-65de-4cc4-9c3b-e62acd9651b9"},"createdAt":1800000000000,"inputDigest":"b4cc37823b92752d281e1be62bd10a6bf265cb72ee2de66b11d3df7f9b26d9d0","action":"refund","resource":{"type":"customer","id":"c1"},"effects":["transfer"],"input":{"amount":4000},"spend":{"amountMinor":4000,"currency":"USD"},"expiresAt":1800086400000,"idempotencyKey":"paid"}', '{"bindingDigest":"58ffa39ca4a48e477240ea52bc47185a4a34fb82adb576014ae051323e83833c","decision":{"kind":"allow","decisionId":"decision_b952a4af-a8ba-47b0-87d8-f24ce1584940","evaluatedAt":1800000000000},"lease":{"leaseId":"lease_3a0dd011-2c44-4c3a-b875-44434b530a86","actionId":"act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0","bindingDigest":"58ffa39ca4a48e477240ea52bc47185a4a34fb82adb576014ae051323e83833c","issuedAt":1800000000000,"expiresAt":1800000060000,"maximumUses":1,"consumedAt":1800000000000},"started":{"executor":"billing","startedAt":1800000000000,"deadline":1800000900000},"receipt":{"receiptId":"rcpt_3a0dd012-6915-46b5-8214-368a5d62ffc3","actionId":"act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0","leaseId":"lease_3a0dd011-2c44-4c3a-b875-44434b530a86","executor":"billing","status":"succeeded","startedAt":1800000000000,"completedAt":1800000000000,"resultDigest":"f06a36f957e6a00ef30c2fb56ad62de45e13eca69670b92bf8f2b1144ac75d53"},"held":[{"key":"grant dlg_3a0dd010-65de-4cc4-9c3b-e62acd9651b9","currency":"USD","amount":4000,"freesAt":9223372036854775807},{"key":"limit USD 9 agent:bot daily","currency":"USD","amount":4000,"freesAt":1800086400000}]}');
INSERT INTO kept_format.actions VALUES ('1 act_61a461790f83b9a3111af2ec331a6f285b900f077cfbad72884da5c1b87b089d', 2, 1, 2, NULL, NULL, true, 'bot', '{"actionId":"act_61a461790f83b9a3111af2ec331a6f285b900f077cfbad72884da5c1b87b089d","actor":{"agentId":"bot","scopes":[]},"createdAt":1800000000000,"inputDigest":"80873c124abd1652c745555732031fc0f352ac988e24b3785b35630b899246d9","action":"refund","resource":{"type":"customer","id":"c1"},"effects":["transfer"],"input":{"amount":6000},"spend":{"amountMinor":6000,"currency":"USD"},"idempotencyKey":"approved"}', '{"bindingDigest":"a09cd8fd77610914446cf1b99c86bd5f0d1ad90fbe8dfc82abd12f1c441b88a6","decision":{"kind":"allow","decisionId":"decision_44882c76-ab30-412c-96c2-e5919ace925e","evaluatedAt":1800000000000,"metadata":{"rules":["`large`"]}},"waitsUntil":1800086400000,"votes":[{"by":"maria","at":1800000000000}],"approval":{"approvalId":"apr_3a0dd013-e0e7-40c5-92bc-ea1fb8bd6257","actionId":"act_61a461790f83b9a3111af2ec331a6f285b900f077cfbad72884da5c1b87b089d","bindingDigest":"a09cd8fd77610914446cf1b99c86bd5f0d1ad90fbe8dfc82abd12f1c441b88a6","approvedBy":"maria","approvedAt":1800000000000,"approvedUntil":1800000900000}}');
INSERT INTO kept_format.actions VALUES ('1 task_3a0dd018-122c-426a-abf0-fb1e2a9ce0a0', 5, 1, 1, NULL, NULL, true, 'bot', '{"actionId":"task_3a0dd018-122c-426a-abf0-fb1e2a9ce0a0","actor":{"agentId":"bot","scopes":[]},"createdAt":1800000000000,"inputDigest":"74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b","purpose":{"kind":"task"},"action":"open","resource":{"type":"task","id":"task_3a0dd018-122c-426a-abf0-fb1e2a9ce0a0"},"effects":[],"expiresAt":1800003600000}', '{"bindingDigest":"0ef80daf41e67b275f4f7aaf531554aa5a37c5425a755b90446893d5865712b2","decision":{"kind":"allow","decisionId":"decision_f8cc406b-c626-4db1-bcd5-157ecd9d98ae","evaluatedAt":1800000000000}}');
INSERT INTO kept_format.actions VALUES ('1 act_ac7aaeda719ab22be72f2923b4fbefa4d50f5f0c0f221d17315d9d1e443302af', 3, 1, 2, NULL, NULL, false, 'bot', '{"actionId":"act_ac7aaeda719ab22be72f2923b4fbefa4d50f5f0c0f221d17315d9d1e443302af","actor":{"agentId":"bot","scopes":[]},"createdAt":1800000000000,"inputDigest":"7117505a552c979b0427b9988dfdb2565a00b347dfcdb3393d1661ca3f30b104","action":"refund","resource":{"type":"customer","id":"c1"},"effects":["transfer"],"input":{"amount":7000},"spend":{"amountMinor":7000,"currency":"USD"},"idempotencyKey":"rejected"}', '{"bindingDigest":"193525140b0a008181c86b34a9ddac0ecbfc8fcaf87927232198e6cb8d9cf12a","decision":{"kind":"deny","reason":"rejected","message":"No","requestable":false,"decisionId":"decision_be04e6b5-a226-44dd-9d63-0168a9aa7eef","evaluatedAt":1800000000000},"waitsUntil":1800086400000,"rejection":{"rejectionId":"rej_3a0dd014-bade-400c-ba2b-ca1eeef8a369","actionId":"act_ac7aaeda719ab22be72f2923b4fbefa4d50f5f0c0f221d17315d9d1e443302af","bindingDigest":"193525140b0a008181c86b34a9ddac0ecbfc8fcaf87927232198e6cb8d9cf12a","rejectedBy":"maria","rejectedAt":1800000000000,"reason":"No"}}');
INSERT INTO kept_format.actions VALUES ('1 act_df696394613985f29bbdf77eb11b74646c65b38d187317b40e4af678ceb9fa1a', 4, 1, 1, 1800086400000, NULL, true, 'bot', '{"actionId":"act_df696394613985f29bbdf77eb11b74646c65b38d187317b40e4af678ceb9fa1a","actor":{"agentId":"bot","scopes":[]},"createdAt":1800000000000,"inputDigest":"74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b","action":"invoke","resource":{"type":"mcp_tool","id":"pay/look"},"effects":["read"],"idempotencyKey":"call_8bf1ebc22cf62ac2dd089e8afc69a1902c2cac71751b588654bb6b9ddaced1fc"}', '{"bindingDigest":"02a65affb2173104cee7b95f4b8d401ac75bdded8a4d99a0f032939c59595cfc","decision":{"kind":"deny","reason":"approval_required","message":"A person must approve this action.","requestable":true,"prerequisites":[{"kind":"approval","prerequisiteId":"approval-1","title":"A person must approve this action.","quorum":1}],"decisionId":"decision_4f111438-5c6e-47a3-8204-97772b4820c5","evaluatedAt":1800000000000,"metadata":{"rules":["`tools`"]}},"waitsUntil":1800086400000}');
INSERT INTO kept_format.actions VALUES ('1 jit_3a0dd019-a993-4545-9e61-663c48250aaf', 6, 1, 1, NULL, NULL, true, 'bot', '{"actionId":"jit_3a0dd019-a993-4545-9e61-663c48250aaf","actor":{"agentId":"bot","scopes":[]},"createdAt":1800000000000,"inputDigest":"ffb16d19e156fc619e716832ba7a8593e4fc3b2bd5be86a2eafaada8f182a662","purpose":{"kind":"jit","taskId":"task_3a0dd018-122c-426a-abf0-fb1e2a9ce0a0","task":{},"actions":["read"],"ttl":600,"risk":{"score":10,"level":"low","pdpConsulted":true,"pdpDecision":"none"}},"action":"read","resource":{"type":"file","id":"a"},"effects":[],"input":{"actions":["read"],"identifier":"a","type":"file"},"expiresAt":1800003600000}', '{"bindingDigest":"2bd5babed99d28cb773d52f0eaea5014391c7eddfe253788ed56f93d421a15fb","decision":{"kind":"allow","decisionId":"decision_beca4a44-2f0b-40f3-820a-54aa90ba3534","evaluatedAt":1800000000000}}');
INSERT INTO kept_format.actions VALUES ('1 push_3a0dd01a-0777-4732-abe8-a5eeb2c9d9ed', 7, 1, 1, 1800000300000, NULL, true, 'bot', '{"actionId":"push_3a0dd01a-0777-4732-abe8-a5eeb2c9d9ed","actor":{"agentId":"bot","userId":"maria","scopes":[]},"createdAt":1800000000000,"inputDigest":"74234e98afe7498fb5daf1f36ac2d78acc339464f950703b8c019892f982b90b","purpose":{"kind":"push","taskId":"payroll","reason":"Wire it","impact":"high","onBehalfOf":"maria"},"action":"ask","resource":{"type":"user","id":"maria"},"effects":[]}', '{"bindingDigest":"c60ed6c26c461d8d7fffab2a25cc692fef7828aea190d3367a2defb00389a99e","decision":{"kind":"deny","reason":"approval_required","message":"The user whom the agent acts for must agree.","requestable":true,"prerequisites":[{"kind":"consent","prerequisiteId":"approval-1","title":"The user whom the agent acts for must agree.","quorum":1}],"decisionId":"decision_58a37f76-25a3-4009-a362-8c362ad870b0","evaluatedAt":1800000000000},"waitsUntil":1800000300000}');


--
-- Data for Name: audit; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.audit VALUES (1, 1, 1, '\x', '\x5e4151ff2469d22533e86fbb9e63a2a737cce7ae1ec3d80c6fb45dc499c9d47b', '\x000001a3185c50002274961aa09bf90dff010000465b3138300100f3502c22706f6c6963792e6170706c696564222c2275736572222c2261646d696e222c2266696c65222c22736179736f2e79616d6c222c7b226164646564223a7b22636f756e74223a31332c226669727374223a5b226167656e7420626f74222c0c00f40d726f677565222c226c696d6974206461696c79222c226d6f64656c22820066206c617267650f00f92f746f6f6c73222c227265736f7572636520637573746f6d65723a6331222c22726f6c6520656469746f72222c2273657276657220706179222c227475706c2f00f10b23726566756e644067726f75703a737570706f7274236d656d62ea000f300006a5757365723a6d617269612600426d63705f6d00c13a70617923696e766f6b6540e600123af2005275736572203500995d7d2c226368616e672c0116302b019f5d7d2c2272656d6f76210009f03f76657273696f6e223a2234363165373261646265376433353533323566623137303662323739363039653964373938366235353931363331643136643333616133646138353533353462227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 2, 1, '\x5e4151ff2469d22533e86fbb9e63a2a737cce7ae1ec3d80c6fb45dc499c9d47b', '\x0debfa7c8408092022f558473799d76f80b26a40c295cb98b1a0ee6136de7abd', '\x000001a3185c5000a9774151157c858c7b000000465b3138300100f05e2c227475706c65732e6368616e676564222c2275736572222c2261646d696e222c227265766973696f6e222c2232222c7b2264656c65746564223a5b5d2c227772697474656e223a5b2267726f75703a737570706f7274236d656d626572406167656e743a626f74225d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 3, 1, '\x0debfa7c8408092022f558473799d76f80b26a40c295cb98b1a0ee6136de7abd', '\xb01883faf3682ece0daa1354600503799191816502f07f18519cbc4446c512dd', '\x000001a3185c500082f645268fc986b69b000000465b3138300100f30f2c22746f6b656e2e697373756564222c2275736572222c2261646d696e221e00020800fb115f63663664376138373337323733636237222c7b22637265617465644174223a58004f6964223a370004f009227375626a656374223a226167656e743a626f74227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 4, 1, '\xb01883faf3682ece0daa1354600503799191816502f07f18519cbc4446c512dd', '\x99bde48706b07bfcb80e4400aa713cdfd51384a85795a1baa1c413b7544c3ea1', '\x000001a3185c50004871308ffceff3c49b000000465b3138300100f30f2c22746f6b656e2e697373756564222c2275736572222c2261646d696e221e00020800fb115f33313466383961303164336337353231222c7b22637265617465644174223a58004f6964223a370004f009227375626a656374223a226167656e743a626f74227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 5, 1, '\x99bde48706b07bfcb80e4400aa713cdfd51384a85795a1baa1c413b7544c3ea1', '\x2eb8e1f12553bd85446e45931fd01ec8e838ce1726f78da86bf672975bcb8d16', '\x000001a3185c5000055cabb0090663b2b6000000465b3138300100f3102c22746f6b656e2e7265766f6b6564222c2275736572222c2261646d696e221f00020800fb115f33313466383961303164336337353231222c7b22637265617465644174223a59004f6964223a37000413226f000f360000f0087375626a656374223a226167656e743a626f74227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 6, 1, '\x2eb8e1f12553bd85446e45931fd01ec8e838ce1726f78da86bf672975bcb8d16', '\x6bf8cdbf06e8ab784f69b6c873e2d418b0f31d0ee3ecbb2d71913f2c6357e1ca', '\x000001a3185c5000fc049c7c28e0767e62000000465b3138300100f10d2c226b65792e63726561746564222c226167656e74222c22626f74221c00020600f01e5f306332643931646666353239376339633039333166383433222c7b22757365223a22746f6b656e73227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 7, 1, '\x6bf8cdbf06e8ab784f69b6c873e2d418b0f31d0ee3ecbb2d71913f2c6357e1ca', '\x07d23a0bdcee99b8c6eb39067114cfa22d8951faa645a3daf868890fc7e418b9', '\x000001a3185c5000473575332980eddb4b010000465b3138300100f30e2c22746f6b656e2e697373756564222c226167656e74222c22626f74221d00f31e222c226a77745f373864343834306632346662613130333632623732353363222c7b226163746f7273223a5b5d4200434964223a4400f22361756469656e6365223a22736179736f2f6f7267732f64656661756c742f6170692f7631222c22657870697265734174223aa200213336a700f2602c2266726f6d223a5b22746f6b5f63663664376138373337323733636237225d2c226772616e74223a22636c69656e745f63726564656e7469616c73222c2273636f7065223a2264656c65676174652e6f6e5f626568616c662066696c652e72656164222c227375626a656374223abf00123aff00f010757365724964223a6e756c6c2c22776f726b6c6f6164223a6e756c6c7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 8, 1, '\x07d23a0bdcee99b8c6eb39067114cfa22d8951faa645a3daf868890fc7e418b9', '\x4f59084280ce0c12189d9806ad21c877b0a685e98e041c5ee24e8866b45142ae', '\x000001a3185c500053f0518cb59f441f7f000000465b3138300100f3412c22636f6e736f6c652e6c696e6b5f697373756564222c2275736572222c226d61726961222c2273657373696f6e222c2238663265343965613363613138643135222c7b22657870697265734174223a5d0011396200024700e04964223a226d61726961227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 9, 1, '\x4f59084280ce0c12189d9806ad21c877b0a685e98e041c5ee24e8866b45142ae', '\x63a4a82ce3015de102eb01b2c3dd20052ab2c009008090d47b17393d29795495', '\x000001a3185c500025b3e14804a463c17d000000465b3138300100f13f2c22636f6e736f6c652e7369676e65645f696e222c2275736572222c226d61726961222c2273657373696f6e222c2231373130333937393338653064666131222c7b22657870697265734174223a5b00313433326000024700e04964223a226d61726961227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 10, 1, '\x63a4a82ce3015de102eb01b2c3dd20052ab2c009008090d47b17393d29795495', '\x45b2e151d4b475b99af13fd7f9704bd7e7266b1b5bc2eea385cd5b069f33b20d', '\x000001a3185c5000c263346bbd2c174b69000000465b3138300100f04c2c22636f6e74726f6c2e6b696c6c6564222c2275736572222c2261646d696e222c226167656e74222c22726f677565222c7b226167656e744964223a22726f677565222c22726561736f6e223a224974206c6f6f706564227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 11, 1, '\x45b2e151d4b475b99af13fd7f9704bd7e7266b1b5bc2eea385cd5b069f33b20d', '\xb01d758e1d07a7180205638160bd3d16e187440575835ab388f0ad4406f4b669', '\x000001a3185c50006dda77e98e10af47c6010000465b3138300100f8142c2264656c65676174696f6e2e697373756564222c2275736572222c226d61726961222300f831222c22646c675f33613064643031302d363564652d346363342d396333622d653632616364393635316239222c7b2261756469656e6365223a22736179736f226f004f4964223a4e0018f22d226465707468223a302c2265666665637473223a5b227472616e73666572225d2c22657870697265734174223a313830303038363430303030302c22d900051900040200041900c3427955736572223a74727565140061724167656e74a300040601c17265736f75726365547970657c0062637573746f6d7c003373636f1600f635726566756e64225d2c227370656e644c696d6974223a7b22616d6f756e744d696e6f72223a353030302c2263757272656e6379223a22555344227d2c227375626a6563747d0033626f749001048c00606961227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 15, 4, '\xb01d758e1d07a7180205638160bd3d16e187440575835ab388f0ad4406f4b669', '\x9bce258d1636cb417ca0094abf4189e02730ece6b9f3f1fdca5ce815913b3d0b', '\x000001a3185c50000074de8d9643370242e663c7115424b8ae384e5f20b061c246fa3d5fff3f199398050000465b3138300100f4122c22616374696f6e2e726571756573746564222c226167656e74222c22626f74222100020900f2355f33663531663861663735663832663335663964383565626537656665656436643137333063663432356662373663353965626434646333666666333936636330222c7b5f00434964223a610041757365720f00f1036d61726961222c2264656c65676174696f6e1700f219646c675f33613064643031302d363564652d346363342d396333622d653632616364393635316239a300f56f696f6e223a22726566756e64222c2262696e64696e67446967657374223a2235386666613339636134613438653437373234306561353262633437313835613461333466623832616462353736303134616530353133323365383338333363222c2265666665637473223a5b227472616e73666572225d2c22696e7075746800ff8c62346363333738323362393237353264323831653162653632626431306136626632363563623732656532646536366231316433646637663962323664396430222c227265736f75726365223a7b226964223a226331222c2274797065223a22637573746f6d6572227d2c227370656e64223a7b22616d6f756e744d696e6f72223a343030302c2263757272656e6379223a22555344227d7d5d0a0202045f64656369640002ac5564656369733802030d00f1255f62393532613461662d613862612d343762302d383764382d663234636531353834393430222c226b696e64223a22616c6c6f777f01011203bf61626c65223a66616c73653c0107af6c656173652d697373754101acb4657870697265734174223a26027136303030302c22e300019003010a00049203ff0f312d326334342d346333612d623837352d343434333462353330613836223201074f737461726e04adff046578656375746f72223a2262696c6c696e6722280121603836227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 16, 1, '\x9bce258d1636cb417ca0094abf4189e02730ece6b9f3f1fdca5ce815913b3d0b', '\xeacf7df2f2d3f50863ebb26929637f7296d4fdbe15e7ea4f63963f49b33d20d6', '\x000001a3185c5000d487bdee4f57541c51020000465b3138300100f4122c22616374696f6e2e636f6d706c65746564222c226167656e74222c22626f74222100020900f2355f33663531663861663735663832663335663964383565626537656665656436643137333063663432356662373663353965626434646333666666333936636330222c7b5f00434964223a610041757365720f00f1036d61726961222c2264656c65676174696f6e1700f123646c675f33613064643031302d363564652d346363342d396333622d653632616364393635316239222c2272656365697074370044726370743800f20e322d363931352d343662352d383231342d333638613564363266666333db00046e000fe6003361226c656173658800010a00048900fb46312d326334342d346333612d623837352d343434333462353330613836222c226578656375746f72223a2262696c6c696e67222c22737461747573223a22737563636565646564222c22737461727465644174223ad20105cb010f1c0000f044726573756c74446967657374223a2266303661333666393537653661303065663330633266623536616436326465343565313365636136393637306239326266386632623131343461633735643533227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 18, 2, '\xeacf7df2f2d3f50863ebb26929637f7296d4fdbe15e7ea4f63963f49b33d20d6', '\x9d496a8a1d0cbaedd8f141fd08aa888199b48a146c92c94e871452ec59cc2f90', '\x000001a3185c500003110ef531f914ae00aed7af05f4ef23e4020000465b3138300100f4122c22616374696f6e2e726571756573746564222c226167656e74222c22626f74222100020900f2355f36316134363137393066383362396133313131616632656333333161366632383562393030663037376366626164373238383464613563316238376230383964222c7b5f004a4964223a6100f56b3a22726566756e64222c2262696e64696e67446967657374223a2261303963643866643737363130393134343436636631623939633836626435663064316164393066626538646663383261626431326631633434316238386136222c2265666665637473223a5b227472616e73666572225d2c22696e7075746800ff8c38303837336331323461626431363532633734353535353733323033316663306633353261633938386532346233373835623335363330623839393234366439222c227265736f75726365223a7b226964223a226331222c2274797065223a22637573746f6d6572227d2c227370656e64223a7b22616d6f756e744d696e6f72223a363030302c2263757272656e6379223a22555344227d7d5d0ab701045f6465636964b50161816465636973696f6ec801040d00f13f5f62626335333161342d306164362d346432372d613466372d393935383832643164356532222c226b696e64223a2264656e79222c22726561736f6e223a22617070726f76616c5f726571756972d700039802f01f61626c65223a747275652c226d65746164617461223a7b2272756c6573223a5b22606c6172676560225d7d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 21, 3, '\x9d496a8a1d0cbaedd8f141fd08aa888199b48a146c92c94e871452ec59cc2f90', '\x6eaac913d1cb8c4cf5fb0e6e82fb9457122414b9c0416a1d74cfd208d6b692c7', '\x000001a3185c50001f5a3bcedf00282252b221eec9b82f5fbb84c46e3713e59bff020000465b3138300100f40f2c22616374696f6e2e766f746564222c2275736572222c226d61726961221e00020900ffa75f36316134363137393066383362396133313131616632656333333161366632383562393030663037376366626164373238383464613563316238376230383964222c7b226167656e744964223a22626f74222c2262696e64696e67446967657374223a2261303963643866643737363130393134343436636631623939633836626435663064316164393066626538646663383261626431326631633434316238386136222c22756e74696c223a6e756c6c7d5d0af000046f617070726f76f30062027b0021616c0601f41c6170725f33613064643031332d653065372d343063352d393262632d656131666238626436323537222c22b30073556e74696c223ad8001139cd01b32c22766f74657273223a5bbc011f5dfc00075f6465636964fb0062816465636973696f6efb00040d00f05e5f34343838326337362d616233302d343132632d393663322d653539313961636539323565222c226b696e64223a22616c6c6f77222c227265717565737461626c65223a66616c73652c226d65746164617461223a7b2272756c6573223a5b22606c6172676560225d7d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 23, 2, '\x6eaac913d1cb8c4cf5fb0e6e82fb9457122414b9c0416a1d74cfd208d6b692c7', '\xad42050cb431f80ab7cccbf460f4cbc1bd0b2a0eaf9d3641083fc10a57ed4814', '\x000001a3185c5000f559d7035ab1839842213b950f04771ae4020000465b3138300100f4122c22616374696f6e2e726571756573746564222c226167656e74222c22626f74222100020900f2355f61633761616564613731396162323262653732663239323362346662656661346435306635663063306632323164313733313564396431653434333330326166222c7b5f004a4964223a6100f56b3a22726566756e64222c2262696e64696e67446967657374223a2231393335323531343062306130303831383163383662333461396464616330656362666338666361663837393237323332313938653663623864396366313261222c2265666665637473223a5b227472616e73666572225d2c22696e7075746800ff8c37313137353035613535326339373962303432376239393838646664623235363561303062333437646663646233333933643136363163613366333062313034222c227265736f75726365223a7b226964223a226331222c2274797065223a22637573746f6d6572227d2c227370656e64223a7b22616d6f756e744d696e6f72223a373030302c2263757272656e6379223a22555344227d7d5d0ab701045f6465636964b50161816465636973696f6ec801040d00f13f5f62363534313136352d336136352d346264392d626530612d313161376233363934393331222c226b696e64223a2264656e79222c22726561736f6e223a22617070726f76616c5f726571756972d700039802f01f61626c65223a747275652c226d65746164617461223a7b2272756c6573223a5b22606c6172676560225d7d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 24, 1, '\xad42050cb431f80ab7cccbf460f4cbc1bd0b2a0eaf9d3641083fc10a57ed4814', '\x67cde413c0e11f16f27b37a09a609853b3b1c96791f9f00f1bbf1808ec560a64', '\x000001a3185c5000af5e7a692cd21fe1cc000000465b3138300100f4122c22616374696f6e2e72656a6563746564222c2275736572222c226d61726961222100020900f2465f61633761616564613731396162323262653732663239323362346662656661346435306635663063306632323164313733313564396431653434333330326166222c7b226167656e744964223a22626f74222c227b0031696f6e1400f01d72656a5f33613064643031342d626164652d343030632d626132622d636131656565663861333639227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 26, 2, '\x67cde413c0e11f16f27b37a09a609853b3b1c96791f9f00f1bbf1808ec560a64', '\x1df311decaeeed046448651cb7ef6d340f73bbce94bc3e5cdc644cdd539381a9', '\x000001a3185c5000abfa7ea42b72acbb22c637f0570c5894c5020000465b3138300100f4122c22616374696f6e2e726571756573746564222c226167656e74222c22626f74222100020900f2355f64663639363339343631333938356632396262646637376562313162373436343663363562333864313837333137623430653461663637386365623966613161222c7b5f004a4964223a6100f5673a22696e766f6b65222c2262696e64696e67446967657374223a2230326136356166666232313733313034636565376239356634623864343031616337356264646564386134643939613066303332393339633539353935636663222c2265666665637473223a5b2272656164225d2c22696e7075746400ff7137343233346539386166653734393866623564616631663336616332643738616363333339343634663935303730336238633031393839326639383262393062222c227265736f75726365223a7b226964223a227061792f6c6f6f6b222c2274797065223a226d63705f746f6f6c227d2c227370656e64223a6e756c6c7d5d0a9801045f6465636964960161816465636973696f6ea901040d00f13f5f34663131313433382d356336652d343761332d383230342d393737373262343832306335222c226b696e64223a2264656e79222c22726561736f6e223a22617070726f76616c5f726571756972d700037902f01f61626c65223a747275652c226d65746164617461223a7b2272756c6573223a5b2260746f6f6c7360225d7d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 27, 1, '\x1df311decaeeed046448651cb7ef6d340f73bbce94bc3e5cdc644cdd539381a9', '\xbe40adbc92ad76b778ca34b30601c6e75e7c7316b4befb0497337233b1667812', '\x000001a3185c5000ed63d667c34f32329a000000465b3138300100f07d2c226d63702e746f6f6c735f70696e6e6564222c226167656e74222c22626f74222c226d63705f736572766572222c22706179222c7b22746f6f6c73223a7b226c6f6f6b223a2239396162316565333039643461663065623433326439613234316234386535636363373537346563616234343733626230323033383235643264393266396431227d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 28, 1, '\xbe40adbc92ad76b778ca34b30601c6e75e7c7316b4befb0497337233b1667812', '\x8cf6581f3638ae3ace7abcd8d934b6d5bfc302c8bbbfabcdf3430e2ae032df1b', '\x000001a3185c50006563bc7eccae5fd59c000000465b3138300100f07f2c226d63702e746f6f6c735f7769746868656c64222c226167656e74222c22626f74222c226d63705f736572766572222c22706179222c7b22746f6f6c73223a7b226c6f6f6b223a2239336366626566326334363561313231303838383836636366656361313738303234653839346135616438316432363236356535383162376338633836386431227d7d5d0a');
INSERT INTO kept_format.audit VALUES (1, 32, 3, '\x46a9d28097b1143a0aab92bf239285d1c65707f0cf5318ad171f246b982e75c3', '\x3b8909269172a9d27cde34e44f16787760ed1f1f8cff78ebf57ff212bcf9a17b', '\x000001a3185c500012c861bac85e090536930bbd6e6f8e08661a484b50d1dce65f040000465b3138300100f41f2c226a69742e7065726d697373696f6e5f726571756573746564222c226167656e74222c22626f74222c226a69741e00030e00f21833613064643031392d613939332d343534352d396536312d363633633438323530616166222c7b4800434964223a4a00036400515f6964223a57000f49001352227461736b3500010a00033600f31f382d313232632d343236612d616266302d666231653261396365306130222c227269736b5f73636f7265223a31301000f2126c6576656c223a226c6f77222c227064705f636f6e73756c746564223a747275651500ff406465636973696f6e223a226e6f6e65222c22616374696f6e73223a5b2272656164225d2c226964656e746966696572223a2261222c2274746c223a3630302c2274797065223a2266696c65227d5d0a7c01015f64656369646f01ff07048101013e02040d00f2225f62656361346134342d326630622d343066332d383230612d353461613930626133353334222c226b696e64223a22616ce601037702bf61626c65223a66616c7365930104070f036f617070726f769f01ff07f0036175746f6d61746963223a747275657d5d0a');
INSERT INTO kept_format.audit VALUES (1, 29, 1, '\x8cf6581f3638ae3ace7abcd8d934b6d5bfc302c8bbbfabcdf3430e2ae032df1b', '\x46a9d28097b1143a0aab92bf239285d1c65707f0cf5318ad171f246b982e75c3', '\x000001a3185c5000cc2ed753a3a457d3c2000000465b3138300100f11b2c226a69742e7461736b5f63726561746564222c226167656e74222c22626f74222c227461736b222c222400f21833613064643031382d313232632d343236612d616266302d666231653261396365306130222c7b4200434964223a440071706172656e745f4400836964223a6e756c6c5300416964223a64000f5d0010606130227d5d0a');
INSERT INTO kept_format.audit VALUES (1, 34, 2, '\x3b8909269172a9d27cde34e44f16787760ed1f1f8cff78ebf57ff212bcf9a17b', '\xbceb478f83bd280276e7bdf279a6b8477452594124b7527054a548963d0da364', '\x000001a3185c500095183b3151b3cfa60cbcc66f6e23eec9e6010000465b3138300100f6142c22617070726f76616c2e726571756573746564222c226167656e74222c22626f74222300f220222c22707573685f33613064643031612d303737372d343733322d616265382d613565656232633964396564222c7b4600434964223a480041757365720f00ff4d6d61726961222c2262696e64696e67446967657374223a2263363065643663323663343631643864376666666162326132356363363932666566373832386165613139306433333637613264656662303033383961393965227d5d0ae000065f6465636964de0059816465636973696f6ef300040d00f52f5f35386133376637362d323561332d343030392d613336322d386333363261643837306230222c226b696e64223a2264656e79222c22726561736f6e223a8b01715f726571756972cf0003b901d061626c65223a747275657d5d0a');


--
-- Data for Name: changes; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.changes VALUES (1, 0, 0, '[{"put":{"key":"agent bot","body":"{\"id\":\"bot\",\"capabilities\":[\"delegate.on_behalf\",\"file.read\"]}","from_file":true}},{"put":{"key":"agent rogue","body":"{\"id\":\"rogue\"}","from_file":true}},{"put":{"key":"limit daily","body":"{\"name\":\"daily\",\"action\":\"refund\",\"per\":\"agent\",\"window\":\"24h\",\"spend\":{\"amountMinor\":10000,\"currency\":\"USD\"}}","from_file":true}},{"put":{"key":"model","body":"model\n  schema 1.1\n\ntype group\n  relations\n    define member: [user, agent]\n\ntype customer\n  relations\n    define refund: [user, group#member]\n","from_file":true}},{"put":{"key":"origin","body":"{\"file\":\"sayso.yaml\",\"lines\":{\"large\":17,\"tools\":18}}","from_file":true}},{"put":{"key":"policy large","body":"{\"name\":\"large\",\"effect\":\"require_approval\",\"action\":\"refund\",\"when\":\"input.amount > 5000\",\"approvers\":\"user:maria\"}","from_file":true}},{"put":{"key":"policy tools","body":"{\"name\":\"tools\",\"effect\":\"require_approval\",\"resource_type\":\"mcp_tool\"}","from_file":true}},{"put":{"key":"resource customer:c1","body":"{\"type\":\"customer\",\"id\":\"c1\",\"attributes\":{\"tier\":2}}","from_file":true}},{"put":{"key":"role editor","body":"{\"name\":\"editor\",\"permissions\":[\"document.*\"]}","from_file":true}},{"put":{"key":"server pay","body":"{\"hold\":\"30s\",\"tools\":{\"look\":{\"effects\":[\"read\"]}}}","from_file":true}},{"put":{"key":"tuple customer:c1#refund@group:support#member","body":"","from_file":true}},{"put":{"key":"tuple customer:c1#refund@user:maria","body":"","from_file":true}},{"put":{"key":"tuple mcp_server:pay#invoke@agent:bot","body":"","from_file":true}},{"put":{"key":"user maria","body":"{\"id\":\"maria\",\"email\":\"maria@example.com\",\"roles\":[\"editor\"],\"attributes\":{\"team\":\"café\"}}","from_file":true}},{"put":{"key":"entry agent bot","body":"{\"number\":1,\"createdAt\":1800000000000,\"updatedAt\":1800000000000,\"fromFile\":true}","from_file":false}},{"put":{"key":"entry agent rogue","body":"{\"number\":2,\"createdAt\":1800000000000,\"updatedAt\":1800000000000,\"fromFile\":true}","from_file":false}},{"put":{"key":"entry policy large","body":"{\"number\":3,\"createdAt\":1800000000000,\"updatedAt\":1800000000000,\"fromFile\":true}","from_file":false}},{"put":{"key":"entry policy tools","body":"{\"number\":4,\"createdAt\":1800000000000,\"updatedAt\":1800000000000,\"fromFile\":true}","from_file":false}},{"put":{"key":"entry last","body":"{\"number\":4,\"createdAt\":0,\"updatedAt\":0,\"fromFile\":false}","from_file":false}},{"put":{"key":"versions","body":"[\"461e72adbe7d355325fb1706b279609e9d7986b5591631d16d33aa3da855354b\"]","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 1, 2009557011973587556, '[{"put":{"key":"tuple group:support#member@agent:bot","body":"","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 2, 2496801810000913851, '[{"put":{"key":"token tok_cf6d7a8737273cb7","body":"{\"digest\":\"4583515a97902ffd823910656c5d52a64a0d7d16b2dd89e80532941b6f7ee3f8\",\"id\":\"tok_cf6d7a8737273cb7\",\"subject\":\"agent:bot\",\"createdAt\":1800000000000}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 3, 4410196848097337676, '[{"put":{"key":"token tok_314f89a01d3c7521","body":"{\"digest\":\"d8cbe242d1d33080d4b903676ee084c35772a8a47c699a505f8b35a2843bb216\",\"id\":\"tok_314f89a01d3c7521\",\"subject\":\"agent:bot\",\"createdAt\":1800000000000}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 4, 4074819919609581824, '[{"put":{"key":"token tok_314f89a01d3c7521","body":"{\"digest\":\"d8cbe242d1d33080d4b903676ee084c35772a8a47c699a505f8b35a2843bb216\",\"id\":\"tok_314f89a01d3c7521\",\"subject\":\"agent:bot\",\"createdAt\":1800000000000,\"revokedAt\":1800000000000}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 5, 3810276164798538773, '[{"put":{"key":"signing key_0c2d91dff5297c9c0931f843","body":"{\"id\":\"key_0c2d91dff5297c9c0931f843\",\"use\":\"tokens\",\"secret\":\"308187020100301306072a8648ce3d020106082a8648ce3d030107046d306b0201010420f1f5e5e2195997b037494ba7cd7a89f5e5b59f173a9fa831ec3a30bb7e97c1eca14403420004cac2a89897cd113cdd18c8d0b58d722193f871964951e6fd91f27b3952178ce0f3b81b3eda91532a768adcdb103e42fa5f7bb01f785568452b9429e34cb52534\"}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 6, 411482406891400015, '[{"put":{"key":"session 8f2e49ea3ca18d151c619197a512224d11b779afee4e13d02de05d5bf38de5ec","body":"{\"digest\":\"8f2e49ea3ca18d151c619197a512224d11b779afee4e13d02de05d5bf38de5ec\",\"user\":\"maria\",\"isLink\":true,\"expiresAt\":1800000900000,\"scopes\":[],\"token\":null}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 7, 1436755149034123672, '[{"put":{"key":"session 1710397938e0dfa1be589d6908b71545d9d7a177baea5d02e49c02265cf14635","body":"{\"digest\":\"1710397938e0dfa1be589d6908b71545d9d7a177baea5d02e49c02265cf14635\",\"user\":\"maria\",\"isLink\":false,\"expiresAt\":1800043200000,\"scopes\":[],\"token\":null}","from_file":false}},{"remove":{"key":"session 8f2e49ea3ca18d151c619197a512224d11b779afee4e13d02de05d5bf38de5ec","body":"{\"digest\":\"8f2e49ea3ca18d151c619197a512224d11b779afee4e13d02de05d5bf38de5ec\",\"user\":\"maria\",\"isLink\":true,\"expiresAt\":1800000900000,\"scopes\":[],\"token\":null}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 8, 4459661833016323466, '[{"put":{"key":"kill rogue","body":"{\"agentId\":\"rogue\",\"activatedAt\":1800000000000,\"activatedBy\":\"admin\",\"reason\":\"It looped\"}","from_file":false}},{"put":{"key":"revoked agent:rogue","body":"{\"name\":\"agent:rogue\",\"stamp\":4034518418,\"until\":1800086400000}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 9, 2837318822006539323, '[{"put":{"key":"grant dlg_3a0dd010-65de-4cc4-9c3b-e62acd9651b9","body":"{\"delegationId\":\"dlg_3a0dd010-65de-4cc4-9c3b-e62acd9651b9\",\"audience\":\"sayso\",\"issuerAgentId\":\"maria\",\"issuedByUser\":true,\"subjectAgentId\":\"bot\",\"userId\":\"maria\",\"scopes\":[\"refund\"],\"effects\":[\"transfer\"],\"resourceTypes\":[\"customer\"],\"spendLimit\":{\"amountMinor\":5000,\"currency\":\"USD\"},\"expiresAt\":1800086400000,\"issuedAt\":1800000000000,\"depth\":0}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 10, 2244980935181690571, '[{"put":{"key":"tool pay/look","body":"{\"server\":\"pay\",\"tool\":\"look\",\"pinned\":{\"digest\":\"99ab1ee309d4af0eb432d9a241b48e5ccc7574ecab4473bb0203825d2d92f9d1\",\"definition\":{\"description\":\"Looks\",\"name\":\"look\"},\"seenAt\":1800000000000,\"seenBy\":\"agent:bot\"}}","from_file":false}}]');
INSERT INTO kept_format.changes VALUES (1, 11, 642477078498566843, '[{"put":{"key":"tool pay/look","body":"{\"server\":\"pay\",\"tool\":\"look\",\"pinned\":{\"digest\":\"99ab1ee309d4af0eb432d9a241b48e5ccc7574ecab4473bb0203825d2d92f9d1\",\"definition\":{\"description\":\"Looks\",\"name\":\"look\"},\"seenAt\":1800000000000,\"seenBy\":\"agent:bot\"},\"offered\":{\"digest\":\"93cfbef2c465a121088886ccfeca178024e894a5ad81d26265e581b7c8c868d1\",\"definition\":{\"description\":\"Looks, and more\",\"name\":\"look\"},\"seenAt\":1800000000000,\"seenBy\":\"agent:bot\"}}","from_file":false}}]');


--
-- Data for Name: charges; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.charges VALUES ('1 act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0@1800000000000 grant dlg_3a0dd010-65de-4cc4-9c3b-e62acd9651b9', '1 grant dlg_3a0dd010-65de-4cc4-9c3b-e62acd9651b9', 4000, 9223372036854775807);
INSERT INTO kept_format.charges VALUES ('1 act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0@1800000000000 limit USD 9 agent:bot daily', '1 limit USD 9 agent:bot daily', 4000, 1800086400000);
INSERT INTO kept_format.charges VALUES ('1 act_df696394613985f29bbdf77eb11b74646c65b38d187317b40e4af678ceb9fa1a@1800000000000 waiting agent:bot', '1 waiting agent:bot', 1, 1800086400000);
INSERT INTO kept_format.charges VALUES ('1 jit_3a0dd019-a993-4545-9e61-663c48250aaf@1800000000000 task requests task_3a0dd018-122c-426a-abf0-fb1e2a9ce0a0', '1 task requests task_3a0dd018-122c-426a-abf0-fb1e2a9ce0a0', 1, 1800007200000);
INSERT INTO kept_format.charges VALUES ('1 push_3a0dd01a-0777-4732-abe8-a5eeb2c9d9ed@1800000000000 waiting agent:bot', '1 waiting agent:bot', 1, 1800003600000);


--
-- Data for Name: counts; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.counts VALUES (1, 'actions', 1800000000000, 2, 4, 0, 1, 1);
INSERT INTO kept_format.counts VALUES (1, 'agent bot', 1800000000000, 2, 4, 0, 1, 1);


--
-- Data for Name: facts; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.facts VALUES (1, 'pack agent rogue', '09n1agent bot{"id":"bot","capabilities":["delegate.on_behalf","file.read"]}65>rogue{"id":"rogue"}', true);
INSERT INTO kept_format.facts VALUES (1, 'pack limit daily', '0;^3limit daily{"name":"daily","action":"refund","per":"agent","window":"24h","spend":{"amountMinor":10000,"currency":"USD"}}', true);
INSERT INTO kept_format.facts VALUES (1, 'pack model', '05_4modelmodel
  schema 1.1

type group
  relations
    define member: [user, agent]

type customer
  relations
    define refund: [user, group#member]
', true);
INSERT INTO kept_format.facts VALUES (1, 'pack origin', '06e1origin{"file":"sayso.yaml","lines":{"large":17,"tools":18}}', true);
INSERT INTO kept_format.facts VALUES (1, 'pack policy tools', '0<d3policy large{"name":"large","effect":"require_approval","action":"refund","when":"input.amount > 5000","approvers":"user:maria"}75W2tools{"name":"tools","effect":"require_approval","resource_type":"mcp_tool"}', true);
INSERT INTO kept_format.facts VALUES (1, 'pack resource customer:c1', '0De1resource customer:c1{"type":"customer","id":"c1","attributes":{"tier":2}}', true);
INSERT INTO kept_format.facts VALUES (1, 'pack role editor', '0;^1role editor{"name":"editor","permissions":["document.*"]}', true);
INSERT INTO kept_format.facts VALUES (1, 'pack server pay', '0:d1server pay{"hold":"30s","tools":{"look":{"effects":["read"]}}}', true);
INSERT INTO kept_format.facts VALUES (1, 'pack tuple mcp_server:pay#invoke@agent:bot', '0]10tuple customer:c1#refund@group:support#memberI:0user:maria6O0mcp_server:pay#invoke@agent:bot', true);
INSERT INTO kept_format.facts VALUES (1, 'pack user maria', '0:k2user maria{"id":"maria","email":"maria@example.com","roles":["editor"],"attributes":{"team":"café"}}', true);
INSERT INTO kept_format.facts VALUES (1, 'entry agent bot', '{"number":1,"createdAt":1800000000000,"updatedAt":1800000000000,"fromFile":true}', false);
INSERT INTO kept_format.facts VALUES (1, 'entry agent rogue', '{"number":2,"createdAt":1800000000000,"updatedAt":1800000000000,"fromFile":true}', false);
INSERT INTO kept_format.facts VALUES (1, 'entry policy large', '{"number":3,"createdAt":1800000000000,"updatedAt":1800000000000,"fromFile":true}', false);
INSERT INTO kept_format.facts VALUES (1, 'entry policy tools', '{"number":4,"createdAt":1800000000000,"updatedAt":1800000000000,"fromFile":true}', false);
INSERT INTO kept_format.facts VALUES (1, 'entry last', '{"number":4,"createdAt":0,"updatedAt":0,"fromFile":false}', false);
INSERT INTO kept_format.facts VALUES (1, 'versions', '["461e72adbe7d355325fb1706b279609e9d7986b5591631d16d33aa3da855354b"]', false);
INSERT INTO kept_format.facts VALUES (1, 'tuple group:support#member@agent:bot', '', false);
INSERT INTO kept_format.facts VALUES (1, 'token tok_cf6d7a8737273cb7', '{"digest":"4583515a97902ffd823910656c5d52a64a0d7d16b2dd89e80532941b6f7ee3f8","id":"tok_cf6d7a8737273cb7","subject":"agent:bot","createdAt":1800000000000}', false);
INSERT INTO kept_format.facts VALUES (1, 'token tok_314f89a01d3c7521', '{"digest":"d8cbe242d1d33080d4b903676ee084c35772a8a47c699a505f8b35a2843bb216","id":"tok_314f89a01d3c7521","subject":"agent:bot","createdAt":1800000000000,"revokedAt":1800000000000}', false);
INSERT INTO kept_format.facts VALUES (1, 'signing key_0c2d91dff5297c9c0931f843', '{"id":"key_0c2d91dff5297c9c0931f843","use":"tokens","secret":"308187020100301306072a8648ce3d020106082a8648ce3d030107046d306b0201010420f1f5e5e2195997b037494ba7cd7a89f5e5b59f173a9fa831ec3a30bb7e97c1eca14403420004cac2a89897cd113cdd18c8d0b58d722193f871964951e6fd91f27b3952178ce0f3b81b3eda91532a768adcdb103e42fa5f7bb01f785568452b9429e34cb52534"}', false);
INSERT INTO kept_format.facts VALUES (1, 'session 1710397938e0dfa1be589d6908b71545d9d7a177baea5d02e49c02265cf14635', '{"digest":"1710397938e0dfa1be589d6908b71545d9d7a177baea5d02e49c02265cf14635","user":"maria","isLink":false,"expiresAt":1800043200000,"scopes":[],"token":null}', false);
INSERT INTO kept_format.facts VALUES (1, 'kill rogue', '{"agentId":"rogue","activatedAt":1800000000000,"activatedBy":"admin","reason":"It looped"}', false);
INSERT INTO kept_format.facts VALUES (1, 'revoked agent:rogue', '{"name":"agent:rogue","stamp":4034518418,"until":1800086400000}', false);
INSERT INTO kept_format.facts VALUES (1, 'grant dlg_3a0dd010-65de-4cc4-9c3b-e62acd9651b9', '{"delegationId":"dlg_3a0dd010-65de-4cc4-9c3b-e62acd9651b9","audience":"sayso","issuerAgentId":"maria","issuedByUser":true,"subjectAgentId":"bot","userId":"maria","scopes":["refund"],"effects":["transfer"],"resourceTypes":["customer"],"spendLimit":{"amountMinor":5000,"currency":"USD"},"expiresAt":1800086400000,"issuedAt":1800000000000,"depth":0}', false);
INSERT INTO kept_format.facts VALUES (1, 'tool pay/look', '{"server":"pay","tool":"look","pinned":{"digest":"99ab1ee309d4af0eb432d9a241b48e5ccc7574ecab4473bb0203825d2d92f9d1","definition":{"description":"Looks","name":"look"},"seenAt":1800000000000,"seenBy":"agent:bot"},"offered":{"digest":"93cfbef2c465a121088886ccfeca178024e894a5ad81d26265e581b7c8c868d1","definition":{"description":"Looks, and more","name":"look"},"seenAt":1800000000000,"seenBy":"agent:bot"}}', false);


--
-- Data for Name: leases; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.leases VALUES ('1 lease_3a0dd011-2c44-4c3a-b875-44434b530a86', '1 act_3f51f8af75f82f35f9d85ebe7efeed6d1730cf425fb76c59ebd4dc3fff396cc0');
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

INSERT INTO kept_format.organizations VALUES (1, 'default', 12, 1405452532082792649, 34, '\x3b8909269172a9d27cde34e44f16787760ed1f1f8cff78ebf57ff212bcf9a17b', '\xbceb478f83bd280276e7bdf279a6b8477452594124b7527054a548963d0da364');


--
-- Data for Name: totals; Type: TABLE DATA; Schema: kept_format; Owner: -
--

INSERT INTO kept_format.totals VALUES ('1 grant dlg_3a0dd010-65de-4cc4-9c3b-e62acd9651b9', 1, 4000);
INSERT INTO kept_format.totals VALUES ('1 limit USD 9 agent:bot daily', 1, 4000);
INSERT INTO kept_format.totals VALUES ('1 task requests task_3a0dd018-122c-426a-abf0-fb1e2a9ce0a0', 1, 1);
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
-- Name: open_by_agent; Type: INDEX; Schema: kept_format; Owner: -
--

CREATE INDEX open_by_agent ON kept_format.actions USING btree (org, agent, sequence) WHERE is_open;


--
-- Name: outbox; Type: INDEX; Schema: kept_format; Owner: -
--

CREATE INDEX outbox ON kept_format.actions USING btree (org, notice_due) WHERE (notice_due IS NOT NULL);


--
-- PostgreSQL database dump complete
--


