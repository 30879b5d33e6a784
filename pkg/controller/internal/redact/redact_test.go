package redact_test

import (
	"bytes"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/redact"
)

func TestRedact(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Redact")
}

const token = "abc123.0123456789abcdef"

var _ = DescribeTable("The log", func(write func(), want string) {
	DeferCleanup(klog.CaptureState().Restore)
	var log bytes.Buffer
	klog.LogToStderr(false)
	klog.SetOutput(&log)
	redact.Logs()

	write()
	klog.Flush()
	Expect(log.String()).To(And(ContainSubstring(want), Not(ContainSubstring(token))))
},
	Entry("lacks a token that is printed", func() { klog.Info("token ", token) }, "token (redacted)"),
	Entry("lacks a token that is formatted", func() { klog.Infof("token %s of %s", token, "worker") }, "token (redacted) of worker"),
	Entry("lacks a token that is a value", func() { klog.InfoS("made", "token", token) }, `token="(redacted)"`),
	Entry("lacks the body of a response", func() { klog.InfoS("Response Body", "body", `{"data": "`+token+`"}`) }, `body="(redacted)"`),
	Entry("says when a missing placeholder is harmless", func() { klog.Infof("no bootstrap token placeholder found in user-data") }, "that is fine if"),
)
