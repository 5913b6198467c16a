// A scripted HTTP server on loopback, with a thread for each connection.

#ifndef ERELONG_TESTS_ADAPTERS_HTTP_SERVER_H_
#define ERELONG_TESTS_ADAPTERS_HTTP_SERVER_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "openssl/ssl.h"

namespace erelong {

// A new key with a self-signed certificate, for a name such as "IP:127.0.0.1".
class Certificate {
 public:
  explicit Certificate(const std::string& name);
  ~Certificate();

  SSL_CTX* context() const { return context_.get(); }
  // The certificate, in PEM.
  const std::string& file() const { return file_; }

 private:
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_;
  std::string file_;
};

// One request, and the connection to answer it on.
class Exchange {
 public:
  std::string method;
  std::string target;
  std::string head;  // As it came, with the request line.
  std::string body;

  // False if the client has gone.
  bool Write(std::string_view bytes);
  // `headers` is whole lines.
  void Reply(int code, std::string_view text, std::string_view headers = "");
  void Hangup() const;
  void WaitForHangup();

 private:
  friend class HttpServer;

  bool ReadRequest();
  bool ReadMore();

  int socket_ = -1;
  SSL* tls_ = nullptr;
  std::string unread_;
};

// A port of the test's own, which refuses connections until it is listened on.
class Port {
 public:
  Port();
  ~Port();

  int socket() const { return socket_; }
  const std::string& address() const { return address_; }

 private:
  const int socket_;
  std::string address_;
};

class HttpServer {
 public:
  using Handler = std::function<void(Exchange&)>;

  explicit HttpServer(Handler handler, const Certificate* tls = nullptr);
  // Closes every connection, and waits for the handlers.
  ~HttpServer();

  std::string Url(std::string_view path = "/") const;
  int connections() const { return connections_; }
  int requests() const { return requests_; }

 private:
  void Accept();
  void Serve(int socket);

  const Handler handler_;
  const Certificate* const tls_;
  const Port port_;
  std::atomic<int> connections_ = 0;
  std::atomic<int> requests_ = 0;
  std::thread acceptor_;
};

}  // namespace erelong

#endif  // ERELONG_TESTS_ADAPTERS_HTTP_SERVER_H_
