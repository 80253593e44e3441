"""A helpdesk whose tickets misbehave, and a simple model of what daybook must end up with."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from tests.support.world import midnight
from tests.topics.desk import ORDINARY, text_about

FAULTS = ("late", "moved", "deleted", "edited", "duplicated")


class Helpdesk:
    def __init__(self, world, random):
        self._world, self._random = world, random
        self.tickets = {}  # id: (day, row), as the source has them now
        self.days, self.changed_days = [], set()
        self._first_ids = {}  # day: the ids that it began with
        self._disturbed = set()  # ids that were moved or deleted
        self._ever_had = defaultdict(set)  # id: each (day, text) that it has had
        self._to_duplicate = self._made = 0
        world.edit_page = self._duplicate

    def fill(self, day, count):
        self.days.append(day)
        self._first_ids[day] = {self._add(day, place / count) for place in range(count)}

    def inflict(self, fault):
        """On one of the last days, which may be running or completed."""
        day = self._random.choice(self.days[-4:])
        ticket_id = self._random.choice([ticket for ticket, (at, _) in self.tickets.items() if at == day])
        row = self.tickets[ticket_id][1]
        self.changed_days.add(day)
        if fault == "duplicated":
            self._to_duplicate += 1
        elif fault == "late":
            self._add(day, self._random.random())
        elif fault == "edited":
            self._remove(ticket_id)
            self._put(day, row | {"text": self._text()})
        else:
            self._remove(ticket_id)
            self._disturbed.add(ticket_id)
            if fault == "moved":
                self.changed_days.add(to := self._random.choice(self.days[-4:]))
                self._put(to, row | {"createdAt": self._moment(to, self._random.random()).isoformat()})

    def check_completed(self, day, stored_ids):
        """Whatever happened during its read, a completed day has each ticket that was there throughout."""
        missing = self._first_ids[day] - self._disturbed - set(stored_ids)
        assert not missing, f"{day} completed without {sorted(missing)}"

    def check_results(self, results):
        """`results` are (id, day, category, fields), once the changed days are read again. Deleted tickets may stay."""
        stored = {ticket_id: rest for ticket_id, *rest in results}
        assert len(stored) == len(results), "a ticket counts twice"
        for ticket_id, (day, row) in self.tickets.items():
            found, right = stored.pop(ticket_id, None), self._right(day, row["text"])
            assert found == right, f"{ticket_id} is {found}, not {right}"
        for ticket_id, found in stored.items():
            assert found in [self._right(*had) for had in self._ever_had[ticket_id]], ticket_id

    def _right(self, day, text):
        return [day, self._world.label(text), self._world.fields(text)]

    def _add(self, day, share):
        row = {"ticketId": f"T-{self._made}", "createdAt": self._moment(day, share).isoformat(), "text": self._text()}
        self._put(day, row)
        return row["ticketId"]

    def _put(self, day, row):
        row = row | {"sourceUpdatedAt": datetime.now(UTC).isoformat()}
        self.tickets[row["ticketId"]] = day, row
        self._world.rows.append((datetime.fromisoformat(row["createdAt"]), row))
        self._ever_had[row["ticketId"]].add((day, row["text"]))

    def _remove(self, ticket_id):
        _, row = self.tickets.pop(ticket_id)
        self._world.rows.remove((datetime.fromisoformat(row["createdAt"]), row))

    def _text(self):
        self._made += 1
        word = "".join("bdfghjklmn"[int(digit)] for digit in str(self._made))  # digits could be redacted
        return f"{text_about(self._random.choice(ORDINARY), self._random)} Code zq{word}."

    def _moment(self, day, share):
        return midnight(day) + timedelta(seconds=int(86399 * share))

    def _duplicate(self, page):
        if not (self._to_duplicate and page["items"]):
            return page
        self._to_duplicate -= 1
        return page | {"items": [*page["items"], self._random.choice(page["items"])]}
