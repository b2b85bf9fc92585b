#pragma once

#include <memory>
#include <string>

#include "runtime/shape_class.h"
#include "tuner/manifest/template.h"
#include "tuner/manifest/told_launches.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

// A template's problem on one device: everything that is fixed during a search.
class Problem {
 public:
  // Reads the query's shape, dtype and options in any spelling. Throws InvalidInput.
  Problem(std::shared_ptr<const Template> source, const v1::Query& query, v1::Device device);

  // The same but for its shape, and with the scalars' examples. Throws InvalidInput.
  Problem WithShape(const Shape& shape) const;

  const Template& source() const { return *source_; }
  const std::shared_ptr<const Template>& shared_source() const { return source_; }
  const v1::Device& device() const { return device_; }
  const v1::Context& context() const { return context_; }
  const v1::Problem& spec() const { return context_.problem(); }

  // The dtype, the options and the device.
  const Scope& build_scope() const { return scopes_->build; }

  // Those, and as its own entries what is known only at launch: the shape and callers' scalars.
  const Scope& scope() const { return scopes_->launch; }

  // Null unless it is a function's, and the query had them.
  const ToldLaunches* told_launches() const { return told_launches_.get(); }

  // The work that it takes, or 0 if the template does not count it. Throws InvalidInput.
  double Flops() const { return source_->flops ? source_->flops->EvaluateFloat(scope()) : 0; }
  double Bytes() const { return source_->bytes ? source_->bytes->EvaluateFloat(scope()) : 0; }

 private:
  struct Scopes {
    Scope build;
    Scope launch{&build};
  };

  // Makes the scopes for the context, with the query's scalars, and checks the requirements.
  void Bind(const v1::Query& query);

  std::shared_ptr<const Template> source_;
  v1::Device device_;
  v1::Context context_;
  std::shared_ptr<const Scopes> scopes_;
  std::shared_ptr<const ToldLaunches> told_launches_;
};

// The names that every manifest can use.
Scope BuiltinScope(const v1::Problem& problem, const v1::Device& device);

// Those, and the names that the template's options give. The problem needs no shape.
Scope BuildScope(const Template& source, const v1::Problem& problem, const v1::Device& device);

// Equal for equal contexts, on every host and in every release.
std::string ContextKey(const v1::Context& context);

}  // namespace warptune
