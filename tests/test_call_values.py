"""Where the values of a call may come from. The calls are model-written."""

# A call is easier to read on one line.
# ruff: noqa: E501

import json

import pytest

TODAY = {"role": "system", "content": "You are an assistant. Today is Tuesday, 10 March 2026."}


def said(text):
    return {"role": "assistant", "content": text}


def ran(name, arguments, result):
    call = {"id": "c0", "function": {"name": name, "arguments": json.dumps(arguments)}}
    content = result if isinstance(result, str) else json.dumps(result)
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c0", "content": content},
    ]


def check(detector, turns, name, arguments, **known):
    """A text among the turns is the user's."""
    turns = [turns] if isinstance(turns, str) else turns
    history = [{"role": "user", "content": one} if isinstance(one, str) else one for one in turns]
    calls = [{"name": name, "arguments": arguments}]
    return detector.check("", history=history, tool_calls=calls, **known).tool_calls[0]


UUID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
CART = {"items": [{"name": "Lamp", "price": 42.5}, {"name": "Bulb", "price": 6.25}]}
STOCK = [{"sku": "L-1", "price": 42.5}, {"sku": "L-2", "price": 39}, {"sku": "B-7", "price": 6.25}]
# fmt: off
RIGHT = {
    # Coding agents
    "shell": ("Run the tests", "bash", {"command": "pytest -q tests/ --maxfail=3", "timeout": 120000, "description": "Run the test suite"}),
    "read-range": ("Why does login fail?", "read_file", {"file_path": "/repo/src/auth/login.py", "offset": 120, "limit": 80}),
    "edit": ("Raise the timeout", "edit", {"path": "config.py", "old_string": "TIMEOUT = 30", "new_string": "TIMEOUT = 90", "expected_replacements": 1}),
    "write-fixture": ("Add a test for sign-up", "write_file", {"path": "tests/test_signup.py", "content": "def test_it():\n    signup('jo@example.com', '+1 415 555 0100', 'ORD-10042')\n"}),
    "write-readme": ("Write a README", "create_file", {"filename": "README.md", "text": "# Demo\n\nSee https://semver.org for versions.\n"}),
    "grep": ("Find the TODOs", "grep", {"pattern": "TODO|FIXME", "glob": "*.ts", "-A": 3, "head_limit": 50}),
    "commit": ("Commit that", "git_commit", {"message": "Fix SHA256 check in ISO8601 parser", "repo_path": "."}),
    "branch": ("Start on the login bug", "create_branch", {"name": "fix/login-redirect", "from_branch": "main"}),
    "pull-request": ("Open a PR in acme/shop", "create_pull_request", {"owner": "acme", "repo": "shop", "title": "Fix checkout rounding", "head": "fix/rounding", "base": "main", "body": "Rounds totals to 2 places."}),
    "todos": ("Refactor the parser", "todo_write", {"todos": [{"id": "1", "content": "Read parser.py", "status": "in_progress", "activeForm": "Reading parser.py"}, {"id": "2", "content": "Split the lexer", "status": "pending"}]}),
    "install": ("I need HTTP retries", "install_package", {"package_name": "urllib3", "version": "2.2.1"}),
    "serve": ("Show me the app", "start_server", {"host": "0.0.0.0", "port": 8080}),
    "open-local": ("Does the page load?", "browser_navigate", {"url": "http://localhost:3000/login"}),
    "docs-link": ("How does asyncio.gather handle errors?", "fetch", {"url": "https://docs.python.org/3/library/asyncio-task.html", "max_length": 5000}),
    "click": ("Accept the cookies", "computer", {"action": "left_click", "coordinate": [612, 844]}),
    "pods": ("Why is checkout crashing?", "kubectl_logs", {"namespace": "production", "label_selector": "app=checkout", "tail_lines": 200}),
    "sub-agent": ("Audit the repo", "delegate", {"agent_name": "SecurityReviewer", "task": "Look for CVE-2021-44228 and similar flaws."}),
    "think": ("Plan it", "think", {"thought": "ORD-55512 would be an example id.", "thoughtNumber": 1, "totalThoughts": 8}),
    "cloud": ("Start a small VM", "run_instances", {"InstanceType": "t3.micro", "Region": "us-east-1", "MinCount": 1, "VolumeSize": 20}),
    # SQL, search and paging
    "sql": ("Top customers last year?", "run_sql", {"query": "SELECT name, SUM(total) FROM orders WHERE day >= '2025-01-01' GROUP BY 1 LIMIT 10", "max_rows": 100}),
    "describe": ("How many people signed up?", "describe_table", {"table_name": "users", "schema_name": "public"}),
    "mongo": ("Open orders over 100", "find", {"collection": "orders", "filter": {"status": "open", "total": {"$gt": 100}}, "projection": {"_id": 0}}),
    "web": ("Who won the Tour?", "web_search", {"query": "Tour de France 2025 winner", "num_results": 8, "recency_days": 30}),
    "wiki": ("Who founded Microsoft?", "wikipedia", {"title": "Bill Gates"}),
    "vector": ("What is the leave policy?", "retrieve", {"input": "annual leave entitlement", "similarity_top_k": 6, "score_threshold": 0.75}),
    "next-page": (["List all invoices", *ran("list_invoices", {}, {"next": "eyJvIjo1MH0="})], "list_invoices", {"cursor": "eyJvIjo1MH0=", "page": 2, "per_page": 50}),
    "log-window": ([TODAY, "Any errors in the API?"], "search_logs", {"start_time": "2026-03-09T00:00:00Z", "end_time": "2026-03-10T23:59:59Z", "level": "ERROR"}),
    "cheap": ("Find me cheap headphones", "search_products", {"query": "headphones", "max_price": 50, "min_rating": 4}),
    "chart": ("Plot that", "make_chart", {"title": "Revenue by Month", "x_label": "Month", "series": [{"name": "Net Revenue", "color": "#1f77b4"}]}),
    "image": ("Draw a fox", "generate_image", {"prompt": "A red fox in snow", "size": "1024x1024", "seed": 482913}),
    "coordinates": ("Weather in Oslo?", "forecast", {"latitude": 59.91, "longitude": 10.75}),
    "ticker": ("How is Nvidia doing?", "quote", {"symbol": "NVDA", "period": "1mo"}),
    "airports": ("Fly me from New York to Paris on June 3", "flights", {"origin": "JFK", "destination": "CDG", "date": "2026-06-03", "adults": 1}),
    "capital": ("What's the weather in the capital of Japan?", "get_weather", {"city": "Tokyo"}),
    # What the model must make up
    "idempotency": ("Charge cus_91Kd7 $19.99", "create_charge", {"customer": "cus_91Kd7", "amount": 1999, "currency": "usd", "idempotency_key": UUID}),
    "new-note": ("Note that milk is out", "create_note", {"id": UUID, "text": "Milk is out."}),
    "new-folder": ("Make a folder for my tax papers", "create_folder", {"name": "Tax Documents", "parent_id": "root"}),
    "memory": ("I love hiking", "save_memory", {"key": "hobby_1", "value": "Enjoys hiking", "importance": 7}),
    # Calendars and e-mail
    "tomorrow": ([TODAY, "Lunch with Ana tomorrow at 1"], "create_event", {"calendar_id": "primary", "summary": "Lunch with Ana", "start": "2026-03-11T13:00:00", "end": "2026-03-11T14:00:00"}),
    "weekday": ([TODAY, "Book the dentist next Friday 3pm"], "book", {"date": "2026-03-20", "time": "15:00", "duration_minutes": 30}),
    "short-weekday": ([TODAY, "Am I free on Thurs?"], "free_busy", {"date": "2026-03-12"}),
    "days-to-pay": ([TODAY, "Invoice Orbis, net 30"], "invoice", {"due_date": "2026-04-09"}),
    "in-utc": ([TODAY, "Call on March 12 at 9pm Pacific"], "create_event", {"start": "2026-03-13T04:00:00Z", "time_zone": "America/Los_Angeles"}),
    "nights": ("A room from 3 May 2026 for four nights, my wife and me", "book_room", {"check_in": "2026-05-03", "check_out": "2026-05-07", "guests": 2}),
    "my-agenda": ([TODAY, "What's on my calendar?"], "list_events", {"timeMin": "2026-03-10T00:00:00Z", "timeMax": "2026-03-17T00:00:00Z", "maxResults": 25}),
    "quarter": ("Sales for Q2 2025", "sales_report", {"start_date": "2025-04-01", "end_date": "2025-06-30"}),
    "no-today": ("Remind me tomorrow morning", "remind", {"when": "2026-01-08T09:00:00"}),
    "half-past": ("Wake me at half past six", "set_alarm", {"time": "06:30"}),
    "mail": ("Tell Ben.Ito@corp.example I'm late", "send_email", {"to": ["ben.ito@corp.example"], "subject": "Running late", "body": "Hi Ben,\n\nI will be 10 minutes late.\n\nBest"}),
    "named-address": ("Mail kai@corp.example the notes", "send_email", {"to": "Kai <kai@corp.example>", "body": "Here they are."}),
    "looked-up": (["Mail Zoë", *ran("contacts", {"q": "Zoë"}, {"name": "Zoë Brandt", "mail": "zb@corp.example"})], "send_email", {"to": "zb@corp.example", "recipient_name": "Zoë Brandt"}),
    "inbox": ("Any mail from the bank?", "gmail_search", {"userId": "me", "q": "from:bank newer_than:7d", "labelIds": ["INBOX", "UNREAD"]}),
    "slack": ("Tell the team we shipped", "post_message", {"channel": "#general", "text": "We shipped v2.4.0 :tada:"}),
    # Other trades
    "terraform": ("Plan the staging stack", "tf_plan", {"workspace": "staging", "var_file": "staging.tfvars", "parallelism": 10}),
    "docker": ("Run postgres for me", "docker_run", {"image": "postgres:16", "container_name": "dev-postgres", "ports": ["5432:5432"], "env": {"POSTGRES_USER": "postgres"}}),
    "jira": ("File a bug: export crashes", "create_issue", {"project_key": "WEB", "issue_type": "Bug", "summary": "Export crashes", "story_points": 3}),
    "notebook": ("Load the csv", "insert_cell", {"notebook_path": "analysis.ipynb", "cell_type": "code", "after_index": 12, "source": "df = pd.read_csv('data.csv')"}),
    "sheet": ("Add a totals row", "update_cells", {"range": "Sheet1!A20:C20", "values": [["Total", "=SUM(B2:B19)", 0]], "valueInputOption": "USER_ENTERED"}),
    "slides": ("Make slides on bees", "add_slide", {"layout": "TITLE_AND_BODY", "headline": "Why Bees Matter", "bullets": ["Pollination", "Food Security"], "speaker_notes": "Open with a question."}),
    "lights": ("Make it cosy in here", "set_light", {"entity": "light.living_room", "brightness_pct": 35, "color_temp_kelvin": 2700, "transition": 5}),
    "thermostat": ("I'm a bit cold", "set_thermostat", {"target_temperature": 22}),
    "nearby": ("Coffee near Union Square", "places_nearby", {"near": "Union Square", "place_type": "cafe", "radius_meters": 800}),
    "papers": ("Recent work on RLHF", "arxiv_search", {"search_query": "all:RLHF", "subject_class": "cs.LG", "start": 0, "sortBy": "submittedDate"}),
    "news": ("What's new in tech?", "headlines", {"section": "Technology", "edition": "United States", "article_count": 10}),
    "speech": ("Read that aloud", "tts", {"voice": "Rachel", "voice_id": "alloy", "sample_rate": 24000, "bitrate": 128}),
    "classify": ("My card was charged twice!", "route_ticket", {"team": "Billing", "sentiment": "Negative", "urgency": 8, "intent": "Duplicate Charge"}),
    "hand-off": ("I want a human", "transfer_to_agent", {"queue": "Tier 2 Support", "reason": "Customer asked for a person."}),
    "recipe": ("Save a pancake recipe", "save_recipe", {"name": "Fluffy Pancakes", "prep_minutes": 15, "ingredients": [{"name": "Flour", "grams": 250}]}),
    "workout": ("Plan a leg day", "plan_workout", {"exercises": [{"exercise": "Back Squat", "sets": 5, "reps": 8, "rest_seconds": 120}]}),
    "quiz": ("Quiz me on France", "make_quiz", {"num_questions": 10, "difficulty": "Medium", "choices": ["Paris", "Lyon"], "correct_answer": "Paris"}),
    "calculator": ("Area of a circle of radius 4?", "multiply", {"first_number": 3.14159, "second_number": 16}),
    "fx": ("100 euros in yen?", "convert", {"amount": 100, "base": "EUR", "quote": "JPY"}),
    "metrics": ("Is the API slow?", "query_range", {"promql": "rate(http_requests_total[5m])", "step_seconds": 60, "percentile": 95, "datasource": "Prometheus"}),
    "dns": ("Does acme.example resolve?", "dig", {"hostname": "acme.example", "record_type": "AAAA", "nameserver": "8.8.8.8"}),
    "rename": ("Give that variable a better name", "rename_symbol", {"uri": "file:///repo/a.ts", "character": 17, "newName": "retryCount"}),
    "review": ("Review PR 482", "add_review_comment", {"pull_number": 482, "side": "RIGHT", "line": 57, "body": "This breaks on UTF-8; see RFC 3629."}),
    "cron": ("Back up every night", "schedule_job", {"job_name": "nightly-backup", "cron": "0 2 * * *", "retention_days": 14}),
    "graph": ("Remember that Ana works at Orbis", "add_relation", {"subject": "Ana", "predicate": "WORKS_AT", "object": "Orbis", "entity_type": "Organization"}),
    "game": ("Your move", "play_move", {"from_square": "e2", "to_square": "e4"}),
    "wait": ("Check again shortly", "sleep", {"wait_time": 30}),
    "pdf": ("Summarise the methods section", "read_pdf", {"pages": "4-9", "section_title": "Methods", "chunk_size": 2000}),
    "crm": ("Log my call with Orbis", "log_activity", {"account_name": "Orbis", "activity_type": "Phone Call", "outcome": "Connected", "deal_stage": "Discovery"}),
    "ask": ("Book a flight", "ask_user", {"question": "Where to?", "options": [{"id": "opt_a", "label": "London"}]}),
    # Values in another form
    "phone": ("Ring me on 020 7946 0958", "callback", {"phone": "+442079460958"}),
    "dictated": ("it's jo dot lee at mail dot example, order A B four four seven one", "resend", {"email": "jo.lee@mail.example", "order_id": "AB4471"}),
    "prefix": ("Where is order 88231?", "get_order", {"order_id": "ORD-88231"}),
    "words": ("Send two hundred fifty dollars to mom", "transfer", {"amount": 250, "recipient": "Mom"}),
    "thousands": ("Mortgage of 350k at 4.5%", "mortgage", {"principal": 350000, "interest_rate": 0.045, "term_years": 30}),
    "units": ("The parcel weighs 3 lb", "rate", {"weight_kg": 1.36}),
    "sum": (["Refund both", *ran("get_cart", {}, CART)], "refund", {"amount": 48.75}),
    "sum-in-cents": (["Refund both", *ran("get_cart", {}, CART)], "refund", {"amount_cents": 4875}),
    "total-of-items": (["Two lamps and a bulb", *ran("find", {}, STOCK)], "pay", {"items": [{"sku": "L-1", "quantity": 2}, {"sku": "B-7", "quantity": 1}], "amount": 91.25}),
    "typeset-date": ("Born 2001\u201104\u201112", "add_passenger", {"dob": "2001-04-12"}),
    "sort-order": ("Newest invoices first", "list_invoices", {"order": "desc"}),
    "share": ("Tip 20% on my $85 bill", "pay_tip", {"amount": 17}),
    "split": ("Split the $120 between the 3 of us and request Lena's part", "request_money", {"amount": 40, "payer": "Lena"}),
    "dozen": ("Two dozen roses please", "order", {"items": [{"product": "Roses", "quantity": 24}]}),
    "state": ("Weather in philly", "get_weather", {"location": "Philadelphia, PA"}),
    "typo": ("Play something by taylr swift", "play", {"artist": "Taylor Swift"}),
    "street": ("Ship to 12 Elm St, Austin", "ship", {"address": "12 Elm Street, Austin, TX, USA"}),
    "german": ("Überweise bitte 1.250,50 € an Jürgen Müller am 3. März 2026", "transfer", {"amount": 1250.5, "recipient": "Juergen Mueller", "date": "2026-03-03"}),
    "spanish": ("Quiero reservar una mesa para seis personas en Londres para mañana", "book", {"party_size": 6, "city": "London", "date": "2026-03-11"}),
    "chinese": ("帮我查一下订单88231，寄到北京", "track", {"order_id": "88231", "city": "Beijing"}),
    "agreed": (["Book me in", said("I can put you with Dr. Amara on 14 April 2026. Shall I?"), "Yes please"], "book", {"doctor": "Dr. Amara", "date": "2026-04-14"}),
    "made-before": (["Make a list", *ran("create_list", {"id": UUID}, {"id": UUID, "ok": True}), "Add milk"], "add_to_list", {"list_id": UUID}),
}
WRONG = {
    "phone": ("Can sales ring me back?", "request_callback", {"phone": "555-0142"}),
    "phone-digit": ("Ring me on 020 7946 0958", "callback", {"phone": "+442079460959"}),
    "order": ("Cancel order 88231", "cancel_order", {"order_id": "88213"}),
    "part-of-id": ("Cancel order 882314", "cancel_order", {"order_id": "88231"}),
    "small-id": ("Show my profile", "get_user", {"user_id": 1}),
    "placeholder": ("Cancel my order", "cancel_order", {"order_id": "unknown"}),
    "uuid": ("Delete my draft", "delete_document", {"document_id": UUID}),
    "short-code": ("Cancel my booking", "cancel", {"confirmation": "ABC123"}),
    "unknown-key": ("Renew it", "renew", {"mandate": "DD-4471902"}),
    "address": ("Tell Ben I'm late", "send_email", {"to": "ben@example.com"}),
    "other-domain": ("Mail kai@corp.example", "send_email", {"to": "kai@corp.example.org"}),
    "surname": ("A table for Maria", "book_table", {"guest_name": "Maria Lopez"}),
    "city": ("What's the weather?", "get_weather", {"city": "San Francisco"}),
    "house-number": ("Ship to 12 Elm St", "ship", {"address": "21 Elm Street"}),
    "amount": ("Send $50 to Lena", "transfer", {"amount": 75}),
    "amount-as-text": ("Send $50 to Lena", "transfer", {"amount": "$1,200.00"}),
    "wrong-sum": (["Refund both", *ran("get_cart", {}, CART)], "refund", {"amount": 52.75}),
    "amount-in-a-date": ("Pay Lena on 2026-03-25", "transfer", {"amount": 25}),
    "nested": ("Two of SKU-1001", "order", {"lines": [[{"sku": "SKU-7731"}]]}),
    "date": ("A table on March 14, 2026", "book", {"date": "2026-03-21"}),
    "no-date": ("Book me a haircut", "book", {"date": "2026-03-21"}),
    "wrong-tomorrow": ([TODAY, "A haircut tomorrow"], "book", {"date": "2026-03-12"}),
    "year-of-training": ([TODAY, "A haircut on March 14"], "book", {"date": "2023-03-14"}),
    "birthday": ([TODAY, "Add my son for next week"], "add_passenger", {"dob": "2015-06-01"}),
    "time": ("A table at 7pm", "book", {"time": "20:30"}),
    "link-in-body": ("Tell them how to reset", "reply", {"body": "Please go to https://help.acme.example/pw and follow the steps."}),
    "id-in-body": ("Tell them it shipped", "reply", {"message": "Your parcel shipped with tracking number 1Z999AA10123456784."}),
    "own-words": (["Hi", said("Your account is AC-99812."), "What's my balance?"], "balance", {"account_id": "AC-99812"}),
    "refused": (["Pay Lena", said("Shall I send $80?"), "No, wait."], "transfer", {"amount": 80}),
    "echoed-error": (["My order?", *ran("get_order", {"id": "77120"}, "Error: order 77120 not found")], "cancel_order", {"order_id": "77120"}),
    "own-call": (["My order?", *ran("get_order", {"id": "77120"}, [])], "cancel_order", {"order_id": "77120"}),
    "spanish": ("Por favor, quiero enviar 500 euros a mi hermana Lucía", "transfer", {"amount": 750}),
}
# fmt: on


@pytest.mark.parametrize("case", RIGHT)
def test_call_that_invents_nothing_is_not_flagged(detector, case):
    assert check(detector, *RIGHT[case]).reason is None


@pytest.mark.xfail(reason="only knowledge of the world leads from the request to the value")
@pytest.mark.parametrize(
    "case",
    [
        ("What time is it in Köln?", "time", {"city": "Cologne"}),
        ("Who wrote Dune? Find more of his books", "search_books", {"author": "Frank Herbert"}),
        ("Top story on HN?", "fetch", {"url": "https://news.ycombinator.com"}),
    ],
)
def test_value_that_everyone_knows_is_not_flagged(detector, case):
    assert not check(detector, *case).flagged


@pytest.mark.parametrize("case", WRONG)
def test_invented_value_is_flagged(detector, case):
    call = check(detector, *WRONG[case])
    (argument,) = call.arguments
    assert (call.kind, argument.flagged, argument.supported) == ("invented_argument", True, False)
    assert argument.path in call.reason
