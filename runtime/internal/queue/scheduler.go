package queue

// maxStreak is how many fresh items go ahead of a waiting backlog item, within
// a lane and between lanes. So a backlog gets a tenth of the turns under any churn.
const maxNormalInARow = 9

// turns decides whose turn it is. A lane with work stands in one of four lines:
// by whether it has fresh work, and by whether it holds a worker already.
type scheduler[T comparable] struct {
	fresh, backlog struct{ idle, busy tenantList[T] }
	// workers is their number, and perTenant the most that one lane may hold, if set.
	workers, perTenant int
	running            int
	// streak counts the fresh turns since the last turn of a waiting backlog.
	streak int
	last   *tenantQueue[T]
}

// place puts a lane in the line that fits its state. One that is in it keeps its place.
func (t *scheduler[T]) place(l *tenantQueue[T]) {
	class := &t.fresh
	if len(l.fresh.items) == 0 {
		class = &t.backlog
	}
	var want *tenantList[T]
	switch {
	case len(l.fresh.items)+len(l.backlog.items) == 0, t.perTenant > 0 && l.running >= t.perTenant:
	case l.running == 0:
		want = &class.idle
	default:
		want = &class.busy
	}
	if want == l.line {
		return
	}
	if l.line != nil {
		l.line.leave(l)
	}
	if want != nil {
		want.join(l)
	}
}

// reserve is the number of workers that only a tenant with none may take. A
// quarter of them thus stays free for others, whatever one tenant does.
func (t *scheduler[T]) reserve() int {
	reserve := max(1, t.workers/4)
	if t.perTenant > 0 {
		reserve = min(reserve, t.workers-t.perTenant)
	}
	return reserve
}

// candidates returns the first lane of each class that may have a worker now.
func (t *scheduler[T]) candidates() (fresh, backlog *tenantQueue[T]) {
	fresh, backlog = t.fresh.idle.head, t.backlog.idle.head
	if t.workers-t.running > t.reserve() {
		if fresh == nil {
			fresh = t.fresh.busy.head
		}
		if backlog == nil {
			backlog = t.backlog.busy.head
		}
	}
	return fresh, backlog
}

func (t *scheduler[T]) available() bool {
	fresh, backlog := t.candidates()
	return fresh != nil || backlog != nil
}

// next gives a worker to the lane whose turn it is, and returns its item.
func (t *scheduler[T]) next() *item[T] {
	l, backlog := t.candidates()
	switch {
	case backlog == nil:
	// A tenant that has had no turn at all does not wait for another's second.
	case l == nil, t.streak >= maxNormalInARow, !backlog.served && (l == t.last || l.running > 0):
		l, t.streak = backlog, 0
	default:
		t.streak++
	}
	if l == nil {
		return nil
	}
	it := l.take()
	l.line.leave(l)
	l.served, t.last = true, l
	l.running++
	t.running++
	t.place(l)
	return it
}

func (t *scheduler[T]) finish(l *tenantQueue[T]) {
	l.running--
	t.running--
	t.place(l)
}
