package rest

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"time"
)

// Meter is told of every request, task and login. There are few enough operations and results to use them as labels of metrics.
type Meter interface {
	Request(operation string, result Result, took time.Duration)
	Task(operation string, result Result, took time.Duration)
	Login(result Result)
}

// Result is "ok", "cancelled", or a word for the kind of an error.
type Result string

// Failed reports whether something went wrong. Work that its caller has cancelled has not failed.
func (r Result) Failed() bool { return r != "ok" && r != "cancelled" }

func resultOf(err error) Result {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case errors.Is(err, ErrBusy):
		return "busy"
	case errors.Is(err, ErrUnauthenticated):
		return "unauthenticated"
	case errors.Is(err, ErrForbidden):
		return "forbidden"
	case errors.Is(err, ErrExhausted):
		return "exhausted"
	case errors.Is(err, ErrRejected):
		return "rejected"
	}
	return "unavailable"
}

var (
	idInPath  = regexp.MustCompile(`(urn:vcloud:\w+:)?` + uuidPattern.String())
	orgInPath = regexp.MustCompile(`/tenant/[^/]+`)
	// operationName matches the names of VCD's operations. Any other text might differ from task to task.
	operationName = regexp.MustCompile(`^[A-Za-z_]{1,64}$`)
)

// operationOf names a request for a Meter. It leaves out IDs and names, which would make a label for each entity.
func operationOf(req *http.Request) string {
	path := orgInPath.ReplaceAllString(idInPath.ReplaceAllString(req.URL.Path, "{id}"), "/tenant/{org}")
	if kind := req.URL.Query().Get("type"); kind != "" {
		path += "?type=" + kind
	}
	return req.Method + " " + path
}

// taskOperation names a task for a Meter.
func taskOperation(name string) string {
	if operationName.MatchString(name) {
		return name
	}
	return "other"
}

type noMeter struct{}

func (noMeter) Request(string, Result, time.Duration) {}
func (noMeter) Task(string, Result, time.Duration)    {}
func (noMeter) Login(Result)                          {}
