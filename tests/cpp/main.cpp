#define BOOST_TEST_MODULE driftfit
#include <boost/test/included/unit_test.hpp>
