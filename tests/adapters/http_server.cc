#include "tests/adapters/http_server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <mutex>
#include <set>
#include <utility>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "openssl/pem.h"
#include "openssl/x509v3.h"

namespace erelong {

Certificate::Certificate(const std::string& name)
    : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free),
      file_(testing::TempDir() + "/certificate-XXXXXX") {
  EVP_PKEY* key = EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256");
  X509* certificate = X509_new();
  X509_set_version(certificate, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_set_pubkey(certificate, key);
  X509_NAME* subject = X509_NAME_new();
  X509_NAME_add_entry_by_txt(subject, "O", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("test"), -1,
                             -1, 0);
  X509_set_subject_name(certificate, subject);
  X509_set_issuer_name(certificate, subject);
  X509_EXTENSION* names =
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, name.c_str());
  X509_add_ext(certificate, names, -1);
  ABSL_CHECK(X509_sign(certificate, key, EVP_sha256()));
  ABSL_CHECK(SSL_CTX_use_certificate(context(), certificate));
  ABSL_CHECK(SSL_CTX_use_PrivateKey(context(), key));
  FILE* file = fdopen(mkstemp(file_.data()), "w");
  ABSL_CHECK(file != nullptr && PEM_write_X509(file, certificate));
  fclose(file);
  X509_EXTENSION_free(names);
  X509_NAME_free(subject);
  X509_free(certificate);
  EVP_PKEY_free(key);
}

Certificate::~Certificate() { unlink(file_.c_str()); }

bool Exchange::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent =
        tls_ ? SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size()))
             : write(socket_, bytes.data(), bytes.size());
    if (sent <= 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

void Exchange::Reply(int code, std::string_view text,
                     std::string_view headers) {
  Write(absl::StrCat("HTTP/1.1 ", code, " X\r\nContent-Length: ", text.size(),
                     "\r\n", headers, "\r\n", method == "HEAD" ? "" : text));
}

void Exchange::Hangup() const { shutdown(socket_, SHUT_WR); }

void Exchange::WaitForHangup() {
  while (ReadMore()) unread_.clear();
}

bool Exchange::ReadMore() {
  char bytes[16384];
  const ssize_t size = tls_ ? SSL_read(tls_, bytes, sizeof(bytes))
                            : read(socket_, bytes, sizeof(bytes));
  if (size > 0) unread_.append(bytes, size);
  return size > 0;
}

bool Exchange::ReadRequest() {
  constexpr std::string_view kEnd = "\r\n\r\n";
  constexpr std::string_view kLength = "\r\nContent-Length: ";
  while (!unread_.contains(kEnd)) {
    if (!ReadMore()) return false;
  }
  head = unread_.substr(0, unread_.find(kEnd) + kEnd.size());
  method = head.substr(0, head.find(' '));
  const size_t from = method.size() + 1;
  target = head.substr(from, head.find(' ', from) - from);
  const size_t at = head.find(kLength);
  const size_t length = at == std::string::npos
                            ? 0
                            : std::stoul(head.substr(at + kLength.size()));
  while (unread_.size() < head.size() + length) {
    if (!ReadMore()) return false;
  }
  body = unread_.substr(head.size(), length);
  unread_.erase(0, head.size() + length);
  return true;
}

Port::Port() : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof(address);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  ABSL_CHECK(bind(socket_, generic, size) == 0 &&
             getsockname(socket_, generic, &size) == 0);
  address_ = absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
}

Port::~Port() { close(socket_); }

HttpServer::HttpServer(Handler handler, const Certificate* tls)
    : handler_(std::move(handler)), tls_(tls) {
  ABSL_CHECK(listen(port_.socket(), SOMAXCONN) == 0);
  acceptor_ = std::thread([this] { Accept(); });
}

HttpServer::~HttpServer() {
  shutdown(port_.socket(), SHUT_RDWR);
  acceptor_.join();
}

std::string HttpServer::Url(std::string_view path) const {
  return absl::StrCat(tls_ ? "https" : "http", "://", port_.address(), path);
}

void HttpServer::Accept() {
  // Only on the server's threads, so that one from the client ends the test.
  sigset_t pipe;
  sigemptyset(&pipe);
  sigaddset(&pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe, nullptr);
  std::mutex mutex;
  std::set<int> open;
  std::list<std::thread> threads;
  while (true) {
    const int socket = accept(port_.socket(), nullptr, nullptr);
    if (socket < 0 && (errno == ECONNABORTED || errno == EINTR)) continue;
    if (socket < 0) break;
    ++connections_;
    const std::lock_guard lock(mutex);
    open.insert(socket);
    threads.emplace_back([&, socket] {
      Serve(socket);
      const std::lock_guard closing(mutex);
      open.erase(socket);
      close(socket);
    });
  }
  {
    const std::lock_guard lock(mutex);
    for (const int socket : open) shutdown(socket, SHUT_RDWR);
  }
  for (std::thread& thread : threads) thread.join();
}

void HttpServer::Serve(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  const std::unique_ptr<SSL, void (*)(SSL*)> tls(
      tls_ ? SSL_new(tls_->context()) : nullptr, SSL_free);
  if (tls && (!SSL_set_fd(tls.get(), socket) || SSL_accept(tls.get()) != 1)) {
    return;
  }
  Exchange exchange;
  exchange.socket_ = socket;
  exchange.tls_ = tls.get();
  while (exchange.ReadRequest()) {
    ++requests_;
    handler_(exchange);
  }
}

}  // namespace erelong
