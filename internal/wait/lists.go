package wait

// stack is a last-in, first-out list. It serves as a pool that, unlike sync.Pool,
// never drops an item.
type stack[T any] []T

func (s *stack[T]) push(item T) { *s = append(*s, item) }

// pop returns the zero value if the stack is empty.
func (s *stack[T]) pop() (item T) {
	if last := len(*s) - 1; last >= 0 {
		item, (*s)[last] = (*s)[last], item // leaves no pointer behind for the collector to follow
		*s = (*s)[:last]
	}
	return item
}

// queue is work ordered by the time of its next query, for container/heap.
type queue []*Work

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].queryAt < q[j].queryAt }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].queueIndex, q[j].queueIndex = i, j
}

func (q *queue) Push(item any) {
	w := item.(*Work)
	w.queueIndex, *q = len(*q), append(*q, w)
}

func (q *queue) Pop() any { return (*stack[*Work])(q).pop() }
