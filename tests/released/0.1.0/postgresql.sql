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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.anchor_hub (
    single boolean DEFAULT true NOT NULL,
    id text NOT NULL,
    epoch text NOT NULL,
    head bigint NOT NULL,
    CONSTRAINT anchor_hub_single_check CHECK (single)
);
CREATE TABLE public.anchor_items (
    key text NOT NULL COLLATE pg_catalog."C",
    place bigint NOT NULL,
    version bigint NOT NULL,
    device text NOT NULL COLLATE pg_catalog."C",
    body text
);
CREATE TABLE public.anchor_migrations (
    version integer NOT NULL
);
INSERT INTO public.anchor_hub VALUES (true, '2026-12-25 15:13:32.928674+00 0.7205057269930075', 'first', 35);
INSERT INTO public.anchor_items VALUES ('session/second', 1, 1798211612865377, '36041af0c4351ce8ea969c240bd46d66', '{"type":"session","session":"second","agent":"hermes","origin":"laptop","created":"2026-12-25T15:13:32.865376Z","changed":"2026-12-25T15:13:32.865377Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('value/session/0ebb429fa86d481c2630fac53db1c91c/second', 2, 1798211612866475, '36041af0c4351ce8ea969c240bd46d66', '{"type":"value","scope":"session","owner":"second","key":"task","value":"升级 nginx","changed":"2026-12-25T15:13:32.866475Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('value/session/ceb00a91525da64fb171b103ae30ef3b/second', 3, 1798211612888317, '36041af0c4351ce8ea969c240bd46d66', '{"type":"value","scope":"session","owner":"second","key":"mission","value":"Move the office to VLAN 40","changed":"2026-12-25T15:13:32.888317Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('value/session/b83f34153b41e1f1327d14e9d5d07750/second', 4, 1798211612913534, '36041af0c4351ce8ea969c240bd46d66', '{"type":"value","scope":"session","owner":"second","key":"fact.gateway","value":"10.0.40.1","changed":"2026-12-25T15:13:32.913534Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('value/session/d7176f62f65230dbe33443a8eee44b40/second', 6, 1798211612950786, '36041af0c4351ce8ea969c240bd46d66', '{"type":"value","scope":"session","owner":"second","key":"fact.gone","value":null,"changed":"2026-12-25T15:13:32.950786Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('value/host/f4f35808b65e0ca3cee90eccca049f95/localhost:2201 on laptop', 7, 1798211613034524, '36041af0c4351ce8ea969c240bd46d66', '{"type":"value","scope":"host","owner":"localhost:2201 on laptop","key":"f913ef71a5743ae3","value":"never restart nginx here","changed":"2026-12-25T15:13:33.034524Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('record/066376c46d0ab215b4b0416a2dc139a4', 8, 3, '', '{"type":"record","uid":"066376c46d0ab215b4b0416a2dc139a4","time":"2026-12-25T15:13:33.035186Z","session":"second","guessed":false,"task":"升级 nginx","origin":"laptop","host":"web1","address":null,"tool":"memory","command":"add never restart nginx here","cwd":null,"title":null,"status":"ok","exit":null,"duration_ms":null,"device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('record/066376c46db885532a39c6c5a0cc0060', 10, 3, '', '{"type":"record","uid":"066376c46db885532a39c6c5a0cc0060","time":"2026-12-25T15:13:33.079685Z","session":"second","guessed":false,"task":"升级 nginx","origin":"laptop","host":"web1","address":"localhost:2201 on laptop","tool":"ssh","command":"PGPASSWORD=*** true","cwd":null,"title":null,"status":"ok","exit":0,"duration_ms":210,"device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('record/066376c4718eb13f193fe3ca9b8559de', 12, 3, '', '{"type":"record","uid":"066376c4718eb13f193fe3ca9b8559de","time":"2026-12-25T15:13:33.331121Z","session":"second","guessed":false,"task":"升级 nginx","origin":"laptop","host":"web1","address":"localhost:2201 on laptop","tool":"ssh","command":"exit 3","cwd":null,"title":null,"status":"failed","exit":3,"duration_ms":237,"device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('record/066376c475c6966730b0a042ad089b4c', 14, 3, '', '{"type":"record","uid":"066376c475c6966730b0a042ad089b4c","time":"2026-12-25T15:13:33.607574Z","session":"second","guessed":false,"task":"升级 nginx","origin":"laptop","host":"db1","address":"localhost:2202 on laptop","tool":"ssh","command":"uptime","cwd":null,"title":null,"status":"ok","exit":0,"duration_ms":252,"device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('record/066376c47a3581ada310f8f783650122', 16, 3, '', '{"type":"record","uid":"066376c47a3581ada310f8f783650122","time":"2026-12-25T15:13:33.898113Z","session":"second","guessed":false,"task":"升级 nginx","origin":"laptop","host":"web1","address":"localhost:2201 on laptop","tool":"ssh","command":"true","cwd":null,"title":null,"status":"detached","exit":null,"duration_ms":174,"device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('session/child', 17, 1798211614091577, '36041af0c4351ce8ea969c240bd46d66', '{"type":"session","session":"child","agent":"hermes","origin":"laptop","created":"2026-12-25T15:13:34.091576Z","changed":"2026-12-25T15:13:34.091577Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('value/session/e47125968b3b71049fbc4802d1e40a71/child', 18, 1798211614097636, '36041af0c4351ce8ea969c240bd46d66', '{"type":"value","scope":"session","owner":"child","key":"parent","value":"second","changed":"2026-12-25T15:13:34.097636Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('value/session/0ebb429fa86d481c2630fac53db1c91c/child', 19, 1798211614099952, '36041af0c4351ce8ea969c240bd46d66', '{"type":"value","scope":"session","owner":"child","key":"task","value":"Check the certificates","changed":"2026-12-25T15:13:34.099952Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('session/chat', 20, 1798211614128542, '36041af0c4351ce8ea969c240bd46d66', '{"type":"session","session":"chat","agent":"hermes","origin":"laptop","created":"2026-12-25T15:13:34.128541Z","changed":"2026-12-25T15:13:34.128542Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('value/session/f11eb8b434fe17f7e9a846687e0ddf79/chat', 21, 1798211614136211, '36041af0c4351ce8ea969c240bd46d66', '{"type":"value","scope":"session","owner":"chat","key":"inferred-mission","value":"Rotate the backup keys","changed":"2026-12-25T15:13:34.136211Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('value/session/186bac67792444bda9fb2700c3367aa6/chat', 22, 1798211614136279, '36041af0c4351ce8ea969c240bd46d66', '{"type":"value","scope":"session","owner":"chat","key":"inferred-task","value":"Rotate the backup keys","changed":"2026-12-25T15:13:34.136279Z","device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('record/066376c47e25201da13013843ccb79b1', 23, 3, '', '{"type":"record","uid":"066376c47e25201da13013843ccb79b1","time":"2026-12-25T15:13:34.156064Z","session":"chat","guessed":false,"task":"Rotate the backup keys","origin":"laptop","host":"laptop","address":null,"tool":"write_file","command":"/etc/motd","cwd":null,"title":null,"status":"ok","exit":null,"duration_ms":null,"device":"36041af0c4351ce8ea969c240bd46d66"}');
INSERT INTO public.anchor_items VALUES ('record/066376c47ed8d8562f91ec92d762848f', 27, 4, '', NULL);
INSERT INTO public.anchor_items VALUES ('session/pruned', 28, 1798211614202263, '', NULL);
INSERT INTO public.anchor_items VALUES ('session/theirs', 31, 1798211614574924, '638c2a2ef3372efb0966f98af86a79fc', '{"type":"session","session":"theirs","agent":"hermes","origin":"desktop","created":"2026-12-25T15:13:34.574923Z","changed":"2026-12-25T15:13:34.574924Z","device":"638c2a2ef3372efb0966f98af86a79fc"}');
INSERT INTO public.anchor_items VALUES ('value/session/0ebb429fa86d481c2630fac53db1c91c/theirs', 32, 1798211614575627, '638c2a2ef3372efb0966f98af86a79fc', '{"type":"value","scope":"session","owner":"theirs","key":"task","value":"rotate logs","changed":"2026-12-25T15:13:34.575627Z","device":"638c2a2ef3372efb0966f98af86a79fc"}');
INSERT INTO public.anchor_items VALUES ('record/066376c485355a5b506d761bce11746e', 34, 3, '', '{"type":"record","uid":"066376c485355a5b506d761bce11746e","time":"2026-12-25T15:13:34.61897Z","session":"theirs","guessed":false,"task":"rotate logs","origin":"desktop","host":"db1","address":"localhost:2202 on desktop","tool":"ssh","command":"echo theirs","cwd":null,"title":null,"status":"ok","exit":0,"duration_ms":235,"device":"638c2a2ef3372efb0966f98af86a79fc"}');
INSERT INTO public.anchor_items VALUES ('record/skipped', 35, 3, '', '{}');
INSERT INTO public.anchor_migrations VALUES (1);
ALTER TABLE ONLY public.anchor_hub
    ADD CONSTRAINT anchor_hub_pkey PRIMARY KEY (single);
ALTER TABLE ONLY public.anchor_items
    ADD CONSTRAINT anchor_items_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.anchor_items
    ADD CONSTRAINT anchor_items_place_key UNIQUE (place);
ALTER TABLE ONLY public.anchor_migrations
    ADD CONSTRAINT anchor_migrations_pkey PRIMARY KEY (version);
