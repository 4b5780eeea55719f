package serve

import (
	"fmt"
	"os"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// newLogger returns the logger, and makes it that of the libraries too.
func newLogger(levelName, format string) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(levelName)
	if err != nil {
		return nil, fmt.Errorf("--log-level: %w", err)
	}
	terminal := term.IsTerminal(int(os.Stderr.Fd()))
	fields := zap.NewProductionEncoderConfig()
	fields.EncodeTime, fields.EncodeDuration = zapcore.RFC3339NanoTimeEncoder, zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch {
	case format == "console" || (format == "auto" && terminal):
		fields.EncodeTime, fields.EncodeLevel = zapcore.TimeEncoderOfLayout("15:04:05.000"), zapcore.CapitalLevelEncoder
		if terminal && os.Getenv("NO_COLOR") == "" {
			fields.EncodeLevel = zapcore.CapitalColorLevelEncoder
		}
		encoder = zapcore.NewConsoleEncoder(fields)
	case format == "json" || format == "auto":
		encoder = zapcore.NewJSONEncoder(fields)
	default:
		return nil, fmt.Errorf("--log-format: %q is none of auto, json and console", format)
	}
	log := zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level))

	// What the libraries log at info level tells of their own workings.
	libraries := log.Named("library")
	if level == zapcore.InfoLevel {
		libraries = libraries.WithOptions(zap.IncreaseLevel(zapcore.WarnLevel))
	}
	klog.SetLogger(zapr.NewLogger(libraries))
	ctrllog.SetLogger(zapr.NewLogger(libraries))
	if _, err := zap.RedirectStdLogAt(libraries, zapcore.WarnLevel); err != nil {
		return nil, fmt.Errorf("redirect the standard log: %w", err)
	}
	return log, nil
}
