package serve

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/zap"
)

const natsStartTimeout = 30 * time.Second

// startNATS runs the embedded server. Stop shuts it down, and removes its store if that is temporary.
func startNATS(listen, dataDir string, log *zap.Logger) (embedded *server.Server, stop func() error, err error) {
	host, port, err := splitAddress("nats-listen", listen)
	if err != nil {
		return nil, nil, err
	}
	if ip := net.ParseIP(host); host != "localhost" && (ip == nil || !ip.IsLoopback()) {
		log.Warn("The embedded NATS server has no authentication, and listens beyond loopback", zap.String("address", listen))
	}
	removeStore := func() error { return nil }
	if dataDir == "" {
		if dataDir, err = os.MkdirTemp("", "nsonboard-"); err != nil {
			return nil, nil, fmt.Errorf("make a store for NATS (see --data-dir): %w", err)
		}
		removeStore = func() error { return os.RemoveAll(dataDir) }
	}
	embedded, err = server.NewServer(&server.Options{ServerName: "nsonboard", Host: host, Port: port, JetStream: true, StoreDir: dataDir, NoSigs: true})
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("set up the embedded NATS server: %w", err), removeStore())
	}
	stop = func() error {
		embedded.Shutdown()
		embedded.WaitForShutdown()
		return removeStore()
	}

	logger := natsLogger{SugaredLogger: log.Named("nats").Sugar(), fatal: make(chan error, 1)}
	embedded.SetLogger(logger, false, false)
	embedded.Start()
	for deadline := time.Now().Add(natsStartTimeout); !embedded.ReadyForConnections(50 * time.Millisecond); {
		select {
		case err = <-logger.fatal:
		default:
			if time.Now().Before(deadline) {
				continue
			}
			err = errors.New("it did not become ready")
		}
		return nil, nil, errors.Join(fmt.Errorf("start the embedded NATS server (see --nats-listen and --data-dir): %w", err), stop())
	}
	return embedded, stop, nil
}

// natsLogger passes on the server's warnings and errors.
type natsLogger struct {
	*zap.SugaredLogger
	fatal chan error
}

func (l natsLogger) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l natsLogger) Tracef(format string, args ...any)  { l.Debugf(format, args...) }

// Fatalf hands the first such error to startNATS, and never exits.
func (l natsLogger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}
