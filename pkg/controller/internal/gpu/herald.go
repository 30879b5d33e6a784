package gpu

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// repeatAfter keeps a standing message visible, since Events expire after an hour.
const repeatAfter = 30 * time.Minute

// herald remembers what each class was last told on each topic. The zero value works.
type herald struct {
	told map[topic]news
}

type topic struct {
	class types.UID
	name  string
}

type news struct {
	message string
	at      time.Time
}

// tell puts an Event on each GPU class that has not heard the message lately.
// An empty message says nothing, and makes the next one news.
func (l *Loop) tell(pools pools, about, eventType, reason, message string) {
	h := &l.releases.herald
	if h.told == nil {
		h.told = map[topic]news{}
	}
	maps.DeleteFunc(h.told, func(_ topic, n news) bool { return time.Since(n.at) > repeatAfter })

	for _, name := range pools.classes {
		class := l.Store.CachedClass(name)
		if class == nil || h.told[topic{class.UID, about}].message == message {
			continue
		}
		h.told[topic{class.UID, about}] = news{message, time.Now()}
		if message != "" {
			l.Store.Event(class, eventType, reason, message)
		}
	}
}
